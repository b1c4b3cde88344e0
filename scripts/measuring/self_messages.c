/* Messages from a rank to itself never wait, so their instruction count is exact. */
#include <mpi.h>
#include <stdlib.h>

void exchange(long messages);

__attribute__((noinline)) void exchange(long messages) {
    double in, out = 1;
    for (long i = 0; i < messages; i++) {
        MPI_Request receive;
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &receive);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    exchange(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    MPI_Finalize();
    return 0;
}
