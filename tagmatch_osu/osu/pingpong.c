/* The latency loop. Thread t of T takes the iterations t, t + T and so on. */
#include <omp.h>

#include "osu/osu.h"

/* One thread's buffers, which it uses in rotation. */
typedef struct {
    char *first, *next, *end;
    size_t step;
} ring_t;

static ring_t make_ring(const mb_osu_t *osu, char *buffers, int thread) {
    char *first = mb_osu_slot(osu, buffers, (size_t)thread);
    size_t step = (size_t)osu->threads * osu->stride;
    return (ring_t){first, first, mb_osu_slot(osu, first, osu->slots - (size_t)osu->threads), step};
}

static inline char *take_buffer(ring_t *ring) {
    char *buffer = ring->next;
    ring->next = buffer == ring->end ? ring->first : buffer + ring->step;
    return buffer;
}

static double start_clock(const mb_osu_t *osu) {
#pragma omp barrier
#pragma omp master
    mb_osu_await_receiver(osu);
#pragma omp barrier
    return MPI_Wtime();
}

static double run_blocking(const mb_osu_t *osu, ring_t incoming, const char *outgoing,
                           uint64_t rounds) {
    const int size = (int)osu->config->size, peer = osu->peer;
    const bool sends = osu->sends;
    MPI_Comm comm = osu->comm;
    double started = start_clock(osu);
    for (uint64_t round = 0; round < rounds; round++) {
        if (sends) {
            MPI_Send(outgoing, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
        }
        mb_note_progress();
        MPI_Recv(take_buffer(&incoming), size, MPI_BYTE, peer, MB_OSU_TAG, comm, MPI_STATUS_IGNORE);
        if (!sends) {
            MPI_Send(outgoing, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
        }
    }
    return MPI_Wtime() - started;
}

/* Receives are posted a whole round ahead, just after a send, while the peer is busy with it. */
static double run_preposted(const mb_osu_t *osu, ring_t incoming, const char *outgoing,
                            uint64_t rounds) {
    const int size = (int)osu->config->size, peer = osu->peer;
    const bool sends = osu->sends;
    const uint64_t ahead = sends ? 1 : 2;
    MPI_Comm comm = osu->comm;
    MPI_Request receives[2];
    for (uint64_t round = 0; round < ahead && round < rounds; round++) {
        MPI_Irecv(take_buffer(&incoming), size, MPI_BYTE, peer, MB_OSU_TAG, comm, &receives[round]);
    }
    double started = start_clock(osu);
    for (uint64_t round = 0; round < rounds; round++) {
        if (!sends) {
            MPI_Wait(&receives[round % 2], MPI_STATUS_IGNORE);
        }
        MPI_Send(outgoing, size, MPI_BYTE, peer, MB_OSU_TAG, comm);
        if (round + ahead < rounds) {
            MPI_Irecv(take_buffer(&incoming), size, MPI_BYTE, peer, MB_OSU_TAG, comm,
                      &receives[(round + ahead) % 2]);
        }
        mb_note_progress();
        if (sends) {
            MPI_Wait(&receives[round % 2], MPI_STATUS_IGNORE);
        }
    }
    return MPI_Wtime() - started;
}

static double run_thread(const mb_osu_t *osu, int thread, uint64_t iterations) {
    uint64_t rounds = (iterations + (uint64_t)(osu->threads - 1 - thread)) / (uint64_t)osu->threads;
    return (osu->config->prepost ? run_preposted : run_blocking)(
        osu, make_ring(osu, osu->incoming, thread), mb_osu_slot(osu, osu->outgoing, (size_t)thread),
        rounds);
}

double mb_osu_run_pingpong(const mb_osu_t *osu, uint64_t iterations) {
    if (osu->threads == 1) {
        return run_thread(osu, 0, iterations);
    }
    double seconds = 0;
#pragma omp parallel num_threads(osu->threads) reduction(+ : seconds)
    seconds += run_thread(osu, omp_get_thread_num(), iterations);
    return seconds;
}
