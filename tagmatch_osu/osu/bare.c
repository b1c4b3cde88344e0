/* The yardstick for --bare: nothing but the MPI calls, sharing no loop with the benchmarks. */
#include "osu/osu.h"

static void bare_pingpong(bool sends, char *out, char *in, int size, int peer, MPI_Comm comm,
                          uint64_t iterations) {
    for (uint64_t i = 0; sends && i < iterations; i++) {
        MPI_Send(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
        MPI_Recv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
    }
    for (uint64_t i = 0; !sends && i < iterations; i++) {
        MPI_Recv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Send(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
    }
}

static void bare_windows(bool sends, char *out, char *in, int size, int peer, MPI_Comm comm,
                         uint64_t iterations, int window, MPI_Request *requests) {
    int reply = 0;
    for (uint64_t i = 0; sends && i < iterations; i++) {
        for (int j = 0; j < window; j++) {
            MPI_Isend(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm, &requests[j]);
        }
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
        MPI_Recv(&reply, 1, MPI_INT, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
    }
    for (uint64_t i = 0; !sends && i < iterations; i++) {
        for (int j = 0; j < window; j++) {
            MPI_Irecv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, &requests[j]);
        }
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
        MPI_Send(&reply, 1, MPI_INT, peer, MB_OSU_TAG, comm);
    }
}

double mb_osu_run_bare(const mb_osu_t *osu, uint64_t iterations) {
    int size = (int)osu->config->size, window = (int)osu->config->window;
    double started = MPI_Wtime();
    if (window == 0) {
        bare_pingpong(osu->sends, osu->outgoing, osu->incoming, size, osu->peer, osu->comm,
                      iterations);
    } else {
        bare_windows(osu->sends, osu->outgoing, osu->incoming, size, osu->peer, osu->comm,
                     iterations, window, osu->requests);
    }
    return MPI_Wtime() - started;
}
