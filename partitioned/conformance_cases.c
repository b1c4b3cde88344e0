#include <stdlib.h>

#include "conformance.h"
#include "matchbench/payload.h"

/* Large enough that a partition is not sent eagerly. */
enum { PARTITIONS = 8, SHARE = 65536, SIZE = PARTITIONS * SHARE, ROUNDS = 50 };

typedef struct {
    MPI_Request request;
    char *buffer;
    int peer, tag;
    bool sends;
} end_t;

static void expect(mb_check_t *check, bool holds, const char *otherwise) {
    if (!holds && check->status == MB_OK) {
        check->status = MB_FAIL(check->error, MB_FAILED, "%s (rank %d)", otherwise, check->rank);
    }
}

/* After a failure the library is left alone. */
#define CALL(check, call)                                                                          \
    expect(check, (check)->status != MB_OK || (call) == MPI_SUCCESS, #call " returned an error")

/* A step of 1 sends to the next rank, or receives from the one before. */
static end_t open_end(mb_check_t *check, bool sends, int step, int partitions) {
    int peer = (check->rank + check->ranks + (sends ? step : -step)) % check->ranks;
    end_t end = {MPI_REQUEST_NULL, calloc(1, SIZE), peer, step + 1, sends};
    const mb_partitioned_calls_t *mpi = check->calls;
    MPI_Count share = SIZE / partitions;
    expect(check, end.buffer != NULL, "out of memory");
    if (sends) {
        CALL(check, mpi->psend_init(end.buffer, partitions, share, MPI_BYTE, peer, end.tag,
                                    check->comm, MPI_INFO_NULL, &end.request));
    } else {
        CALL(check, mpi->precv_init(end.buffer, partitions, share, MPI_BYTE, peer, end.tag,
                                    check->comm, MPI_INFO_NULL, &end.request));
    }
    return end;
}

static void close_end(mb_check_t *check, end_t *end) {
    CALL(check, MPI_Request_free(&end->request));
    /* After a failure the library may still use the buffer, so it is given up. */
    if (check->status == MB_OK) {
        free(end->buffer);
    }
}

static uint64_t find_key(const mb_check_t *check, const end_t *end, int round) {
    return mb_payload_key((uint64_t)round, end->sends ? check->rank : end->peer, end->tag);
}

static void start(mb_check_t *check, end_t *end, int round) {
    if (check->status == MB_OK) {
        (end->sends ? mb_payload_fill : mb_payload_poison)(end->buffer, SIZE,
                                                           find_key(check, end, round));
    }
    CALL(check, MPI_Start(&end->request));
}

static void mark_all(mb_check_t *check, const end_t *end) {
    for (int partition = PARTITIONS - 1; partition >= 0; partition--) {
        CALL(check, check->calls->pready(partition, end->request));
    }
}

static bool is_in_time(mb_check_t *check, const char *otherwise) {
    mb_note_progress();
    expect(check, MPI_Wtime() < check->deadline, otherwise);
    return check->status == MB_OK;
}

static void complete(mb_check_t *check, end_t *ends, int count, int round) {
    int done[4] = {0, 0, 0, 0}, left = count;
    while (left > 0 && is_in_time(check, "a request did not complete within the limit")) {
        for (int i = 0; i < count; i++) {
            if (!done[i]) {
                CALL(check, MPI_Test(&ends[i].request, &done[i], MPI_STATUS_IGNORE));
                left -= done[i] != 0;
            }
        }
    }
    for (end_t *end = ends; check->status == MB_OK && end < ends + count; end++) {
        size_t damage = mb_payload_find_damage(end->buffer, SIZE, find_key(check, end, round));
        expect(check, damage == SIZE, "a completed receive holds wrong data");
    }
}

static void check_several_peers(mb_check_t *check) {
    end_t ends[4];
    for (int i = 0; i < 4; i++) {
        ends[i] = open_end(check, i < 2, i % 2 == 0 ? 1 : -1, PARTITIONS);
    }
    MPI_Barrier(mb_control_comm()); /* early-ready is the check for ends that have not yet met */
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 4; i++) {
            start(check, &ends[i], round);
        }
        mark_all(check, &ends[0]);
        mark_all(check, &ends[1]);
        complete(check, ends, 4, round);
    }
    for (int i = 0; i < 4; i++) {
        close_end(check, &ends[i]);
    }
}

typedef void round_function_t(mb_check_t *check, end_t *ring, int round);

/* ring[0] sends to the next rank, and ring[1] receives from the one before. */
static void run_on_ring(mb_check_t *check, int receiver_partitions, int rounds,
                        round_function_t *run) {
    end_t ring[2];
    ring[0] = open_end(check, true, 1, PARTITIONS);
    ring[1] = open_end(check, false, 1, receiver_partitions);
    for (int round = 0; round < rounds; round++) {
        start(check, &ring[0], round);
        run(check, ring, round);
        complete(check, ring, 2, round);
    }
    close_end(check, &ring[0]);
    close_end(check, &ring[1]);
} /* NOLINT(clang-analyzer-unix.Malloc): see close_end */

static void test_before_ready(mb_check_t *check, end_t *ring, int round) {
    start(check, &ring[1], round);
    for (int i = 0; i < 2; i++) {
        int done = 0;
        CALL(check, MPI_Test(&ring[i].request, &done, MPI_STATUS_IGNORE));
        expect(check, !done, "a request was complete before any partition was ready");
    }
    MPI_Barrier(mb_control_comm());
    mark_all(check, &ring[0]);
}

static void check_many_rounds(mb_check_t *check) {
    run_on_ring(check, PARTITIONS, ROUNDS, test_before_ready);
}

static void check_free_unstarted(mb_check_t *check) {
    run_on_ring(check, PARTITIONS, 0, test_before_ready);
}

static void poll_for_arrival(mb_check_t *check, end_t *ring, int round) {
    start(check, &ring[1], round);
    mark_all(check, &ring[0]);
    for (int partition = 0; partition < PARTITIONS; partition++) {
        int arrived = 0;
        while (!arrived && is_in_time(check, "polling for a partition made no progress")) {
            CALL(check, check->calls->parrived(ring[1].request, partition, &arrived));
        }
    }
    if (check->status == MB_OK) {
        size_t damage =
            mb_payload_find_damage(ring[1].buffer, SIZE, find_key(check, &ring[1], round));
        expect(check, damage == SIZE, "a partition that had arrived holds wrong data");
    }
}

static void check_poll_arrival(mb_check_t *check) {
    run_on_ring(check, PARTITIONS, 3, poll_for_arrival);
}

static void mark_before_receiver(mb_check_t *check, end_t *ring, int round) {
    mark_all(check, &ring[0]);
    MPI_Barrier(mb_control_comm());
    start(check, &ring[1], round);
}

static void check_early_ready(mb_check_t *check) {
    run_on_ring(check, PARTITIONS, 3, mark_before_receiver);
}

static void check_other_division(mb_check_t *check) {
    run_on_ring(check, 2, 3, mark_before_receiver);
    run_on_ring(check, 4 * PARTITIONS, 3, mark_before_receiver);
}

const char *const mb_check_names[] = {
    "several-peers",  "many-rounds", "poll-arrival", "early-ready", "other-division",
    "free-unstarted", NULL};

mb_check_function_t *const mb_check_functions[] = {check_several_peers,  check_many_rounds,
                                                   check_poll_arrival,   check_early_ready,
                                                   check_other_division, check_free_unstarted};
