/* Each thread fills one part of a buffer and sends it at once, with MPI-4's partitioned calls. */
#include <mpi.h>
#include <stdio.h>

enum { PARTS = 4, SHARE = 1 << 18, ROUNDS = 3 };

static double buffer[PARTS * SHARE];

int main(int argc, char **argv) {
    int provided, rank;
    MPI_Request request;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Psend_init(buffer, PARTS, SHARE, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    } else {
        MPI_Precv_init(buffer, PARTS, SHARE, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    }

    for (int round = 1; round <= ROUNDS; round++) {
        MPI_Start(&request);
#pragma omp parallel for
        for (int part = 0; part < (rank == 0 ? PARTS : 0); part++) {
            for (int i = part * SHARE; i < (part + 1) * SHARE; i++) {
                buffer[i] = round;
            }
            MPI_Pready(part, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    if (rank == 1) {
        double sum = 0;
        for (int i = 0; i < PARTS * SHARE; i++) {
            sum += buffer[i];
        }
        printf("the last round adds up to %.0f\n", sum);
    }
    MPI_Request_free(&request);
    MPI_Finalize();
    return 0;
}
