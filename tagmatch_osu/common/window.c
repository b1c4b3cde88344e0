/* The bandwidth loop: a window of sends, and then one short reply. */
#include "common/osu.h"

static void start_window(const mb_osu_t *osu) {
    const int size = (int)osu->config->size, window = (int)osu->config->window;
    const size_t step = osu->slots == 1 ? 0 : osu->stride;
    for (int i = 0; i < window; i++) {
        if (osu->sends) {
            MPI_Isend(osu->outgoing + (size_t)i * step, size, MPI_BYTE, osu->peer, MB_OSU_TAG,
                      osu->comm, &osu->requests[i]);
        } else {
            MPI_Irecv(osu->incoming + (size_t)i * step, size, MPI_BYTE, osu->peer, MB_OSU_TAG,
                      osu->comm, &osu->requests[i]);
        }
    }
}

static void send_window(const mb_osu_t *osu) {
    const int window = (int)osu->config->window;
    int reply;
    if (osu->config->prepost) {
        MPI_Irecv(&reply, 1, MPI_INT, osu->peer, MB_OSU_TAG, osu->comm, &osu->requests[window]);
    }
    start_window(osu);
    MPI_Waitall(window + osu->config->prepost, osu->requests, MPI_STATUSES_IGNORE);
    if (!osu->config->prepost) {
        MPI_Recv(&reply, 1, MPI_INT, osu->peer, MB_OSU_TAG, osu->comm, MPI_STATUS_IGNORE);
    }
}

static void receive_window(const mb_osu_t *osu, bool is_last) {
    const int reply = 0;
    if (!osu->config->prepost) {
        start_window(osu);
    }
    MPI_Waitall((int)osu->config->window, osu->requests, MPI_STATUSES_IGNORE);
    if (osu->config->prepost && !is_last) {
        start_window(osu);
    }
    MPI_Send(&reply, 1, MPI_INT, osu->peer, MB_OSU_TAG, osu->comm);
}

double mb_osu_run_windows(const mb_osu_t *osu, uint64_t iterations) {
    if (osu->config->prepost && !osu->sends) {
        start_window(osu);
    }
    mb_osu_await_receiver(osu);
    double seconds = 0;
    for (uint64_t i = 0; i < iterations; i++) {
        mb_osu_await_all_pairs(osu);
        if (osu->sends) {
            double started = MPI_Wtime();
            send_window(osu);
            seconds += MPI_Wtime() - started;
        } else {
            receive_window(osu, i + 1 == iterations);
        }
        mb_note_progress();
    }
    return seconds;
}
