/* The latency loop. Thread t of T takes the iterations t, t + T and so on. */
#include <omp.h>

#include "common/osu.h"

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

/* One thread's tags, which it uses in the same way. */
typedef struct {
    mb_osu_tags_t tags;
    uint64_t next, step;
} tag_ring_t;

static inline int take_tag(tag_ring_t *ring) {
    int tag = ring->tags.first + (int)ring->next * ring->tags.stride;
    ring->next += ring->step;
    ring->next -= ring->next >= ring->tags.count ? ring->tags.count : 0;
    return tag;
}

static void await_start(const mb_osu_t *osu) {
#pragma omp barrier
#pragma omp master
    mb_osu_await_receiver(osu);
#pragma omp barrier
}

static double run_blocking(const mb_osu_t *osu, ring_t incoming, const char *outgoing,
                           tag_ring_t tags, uint64_t rounds) {
    const int size = (int)osu->config->size, peer = osu->peer;
    const bool sends = osu->sends;
    MPI_Comm comm = osu->comm;
    double seconds = 0;
    await_start(osu);
    for (uint64_t round = 0; round < rounds; round++) {
        const int tag = take_tag(&tags);
        char *buffer = take_buffer(&incoming);
        if (sends) {
            double started = MPI_Wtime();
            MPI_Send(outgoing, size, MPI_BYTE, peer, tag, comm);
            MPI_Recv(buffer, size, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
            seconds += MPI_Wtime() - started;
        } else {
            MPI_Recv(buffer, size, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
            MPI_Send(outgoing, size, MPI_BYTE, peer, tag, comm);
        }
        mb_note_progress();
    }
    return seconds;
}

/* Receives are posted a whole round ahead, just after a send, while the peer is busy with it. */
static double run_preposted(const mb_osu_t *osu, ring_t incoming, const char *outgoing,
                            tag_ring_t tags, uint64_t rounds) {
    const int size = (int)osu->config->size, peer = osu->peer;
    const bool sends = osu->sends;
    const uint64_t ahead = sends ? 1 : 2;
    MPI_Comm comm = osu->comm;
    MPI_Request receives[2];
    tag_ring_t tags_ahead = tags;
    for (uint64_t round = 0; round < ahead && round < rounds; round++) {
        MPI_Irecv(take_buffer(&incoming), size, MPI_BYTE, peer, take_tag(&tags_ahead), comm,
                  &receives[round]);
    }
    double seconds = 0;
    await_start(osu);
    for (uint64_t round = 0; round < rounds; round++) {
        double started = sends ? MPI_Wtime() : 0;
        if (!sends) {
            MPI_Wait(&receives[round % 2], MPI_STATUS_IGNORE);
        }
        MPI_Send(outgoing, size, MPI_BYTE, peer, take_tag(&tags), comm);
        if (round + ahead < rounds) {
            MPI_Irecv(take_buffer(&incoming), size, MPI_BYTE, peer, take_tag(&tags_ahead), comm,
                      &receives[(round + ahead) % 2]);
        }
        mb_note_progress();
        if (sends) {
            MPI_Wait(&receives[round % 2], MPI_STATUS_IGNORE);
            seconds += MPI_Wtime() - started;
        }
    }
    return seconds;
}

static double run_thread(const mb_osu_t *osu, int thread, uint64_t iterations) {
    const uint64_t threads = (uint64_t)osu->threads, count = osu->tags.count;
    uint64_t rounds = (iterations + threads - 1 - (uint64_t)thread) / threads;
    return (osu->config->prepost ? run_preposted : run_blocking)(
        osu, make_ring(osu, osu->incoming, thread), mb_osu_slot(osu, osu->outgoing, (size_t)thread),
        (tag_ring_t){osu->tags, (uint64_t)thread % count, threads % count}, rounds);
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
