/* The yardstick for --bare: nothing but the MPI calls, sharing no loop with the benchmarks. */
#include "common/osu.h"

static double bare_pingpong(bool sends, char *out, char *in, int size, int peer, MPI_Comm comm,
                            uint64_t iterations) {
    double seconds = 0;
    for (uint64_t i = 0; sends && i < iterations; i++) {
        double started = MPI_Wtime();
        MPI_Send(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
        MPI_Recv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
        seconds += MPI_Wtime() - started;
    }
    for (uint64_t i = 0; !sends && i < iterations; i++) {
        MPI_Recv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Send(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
    }
    return seconds;
}

static double bare_windows(const mb_osu_t *osu, char *out, char *in, int size, int peer,
                           MPI_Comm comm, uint64_t iterations) {
    const int window = (int)osu->config->window;
    MPI_Request *requests = osu->requests;
    int reply = 0;
    double seconds = 0;
    for (uint64_t i = 0; osu->sends && i < iterations; i++) {
        mb_osu_await_all_pairs(osu);
        double started = MPI_Wtime();
        for (int j = 0; j < window; j++) {
            MPI_Isend(out, size, MPI_BYTE, peer, MB_OSU_TAG, comm, &requests[j]);
        }
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
        MPI_Recv(&reply, 1, MPI_INT, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
        seconds += MPI_Wtime() - started;
    }
    for (uint64_t i = 0; !osu->sends && i < iterations; i++) {
        mb_osu_await_all_pairs(osu);
        for (int j = 0; j < window; j++) {
            MPI_Irecv(in, size, MPI_BYTE, peer, MB_OSU_TAG, comm, &requests[j]);
        }
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
        MPI_Send(&reply, 1, MPI_INT, peer, MB_OSU_TAG, comm);
    }
    return seconds;
}

double mb_osu_run_bare(const mb_osu_t *osu, uint64_t iterations) {
    int size = (int)osu->config->size;
    if (osu->config->window == 0) {
        return bare_pingpong(osu->sends, osu->outgoing, osu->incoming, size, osu->peer, osu->comm,
                             iterations);
    }
    return bare_windows(osu, osu->outgoing, osu->incoming, size, osu->peer, osu->comm, iterations);
}
