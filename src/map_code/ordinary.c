/* The code in which MPI waits, moves data, and does the bookkeeping of small calls. */
#include <stdlib.h>
#include <time.h>

#include "map_code/experiments.h"
#include "map_code/samples.h"

enum { SMALLEST = 4 << 10, LARGEST = 16 << 20, BYTES_OF_A_ROUND = 1 << 20, WINDOW = 64 };
static const double SECONDS_OF_A_WAIT = 0.05, SECONDS_OF_A_KIND = 0.02;

void mb_doze(double seconds, MPI_Request *request) {
    const struct timespec moment = {.tv_nsec = 1000000};
    int is_done = 0;
    for (double end = MPI_Wtime() + seconds; !is_done && MPI_Wtime() < end;) {
        nanosleep(&moment, NULL);
        if (request != NULL) {
            MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
        }
    }
}

typedef enum { RECEIVE, WAIT, PROBE, BARRIER, WAYS_TO_WAIT } way_t;

static void wait_for_partner(way_t way) {
    MPI_Request request;
    if (way == PROBE) {
        MPI_Probe(MB_PARTNER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (way == WAIT) {
        MPI_Irecv(NULL, 0, MPI_BYTE, MB_PARTNER, 0, MPI_COMM_WORLD, &request);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    } else if (way != BARRIER) {
        MPI_Recv(NULL, 0, MPI_BYTE, MB_PARTNER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

json_t *mb_sample_waiting(int rank) {
    for (way_t way = 0; way < WAYS_TO_WAIT; way++) {
        mb_samples_switch(true);
        if (rank == MB_SAMPLED_RANK) {
            wait_for_partner(way);
        } else {
            mb_doze(SECONDS_OF_A_WAIT, NULL);
            MPI_Send(NULL, 0, MPI_BYTE, way == BARRIER ? MPI_PROC_NULL : MB_SAMPLED_RANK, 0,
                     MPI_COMM_WORLD);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        mb_samples_switch(false);
    }
    return mb_samples_take();
}

typedef struct {
    int peer, size;
    char *sent, *received;
} traffic_t;

static void exchange_bytes(const traffic_t *traffic) {
    MPI_Sendrecv(traffic->sent, traffic->size, MPI_BYTE, traffic->peer, 0, traffic->received,
                 traffic->size, MPI_BYTE, traffic->peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange_strided(const traffic_t *traffic) {
    MPI_Datatype every_other;
    MPI_Type_vector(traffic->size / (2 * (int)sizeof(double)), 1, 2, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Sendrecv(traffic->sent, 1, every_other, traffic->peer, 0, traffic->received, 1, every_other,
                 traffic->peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&every_other);
}

static void add_up(const traffic_t *traffic) {
    MPI_Allreduce(traffic->sent, traffic->received, traffic->size / (int)sizeof(double), MPI_DOUBLE,
                  MPI_SUM, MPI_COMM_WORLD);
}

static void exchange_window(const traffic_t *traffic) {
    MPI_Request requests[2 * WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        MPI_Irecv(traffic->received + i * traffic->size, traffic->size, MPI_BYTE, traffic->peer, i,
                  MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(traffic->sent, traffic->size, MPI_BYTE, traffic->peer, i, MPI_COMM_WORLD,
                  &requests[WINDOW + i]);
    }
    int is_done, index;
    MPI_Waitany(2 * WINDOW, requests, &index, MPI_STATUS_IGNORE);
    MPI_Testany(2 * WINDOW, requests, &index, &is_done, MPI_STATUS_IGNORE);
    MPI_Testall(2 * WINDOW, requests, &is_done, MPI_STATUSES_IGNORE);
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void poll_in_vain(const traffic_t *traffic) {
    MPI_Request request;
    int is_done, index;
    MPI_Irecv(NULL, 0, MPI_BYTE, traffic->peer, WINDOW, MPI_COMM_WORLD, &request);
    for (int i = 0; i < WINDOW; i++) {
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        MPI_Testany(1, &request, &index, &is_done, MPI_STATUS_IGNORE);
        MPI_Iprobe(MPI_ANY_SOURCE, WINDOW, MPI_COMM_WORLD, &is_done, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void repeat(void (*operation)(const traffic_t *), int rank, int size) {
    size_t room = size > BYTES_OF_A_ROUND ? (size_t)size : BYTES_OF_A_ROUND;
    traffic_t traffic = {1 - rank, size, calloc(1, room), calloc(1, room)};
    if (traffic.sent == NULL || traffic.received == NULL) {
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    double end = MPI_Wtime() + SECONDS_OF_A_KIND;
    do {
        mb_samples_switch(true);
        for (int i = 0; i < WINDOW && i * (int64_t)size < BYTES_OF_A_ROUND; i++) {
            operation(&traffic);
        }
        mb_samples_switch(false);
    } while (mb_agree_on(MPI_Wtime() < end));
    free(traffic.sent);
    free(traffic.received);
}

json_t *mb_sample_moving(int rank) {
    for (int size = SMALLEST; size <= LARGEST; size *= 4) {
        repeat(exchange_bytes, rank, size);
    }
    repeat(exchange_strided, rank, BYTES_OF_A_ROUND);
    repeat(add_up, rank, BYTES_OF_A_ROUND);
    return mb_samples_take();
}

json_t *mb_sample_small_calls(int rank) {
    void (*const operations[])(const traffic_t *) = {exchange_bytes, exchange_window, add_up,
                                                     poll_in_vain};
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        repeat(operations[i], rank, sizeof(double));
        repeat(operations[i], rank, WINDOW * sizeof(double));
    }
    return mb_samples_take();
}
