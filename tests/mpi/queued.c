/*
 * Programs whose queues have a known length at any number of ranks. A comment that ends a line
 * names it for the tests, which expect the advice to name that line.
 *
 * Usage: queued PATTERN MESSAGES [ROUNDS]
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { BYTES = 16, NEIGHBOURS = 26 };

static int rank, ranks, messages, open_count;
static MPI_Request *requests;
static MPI_Status *statuses;
static char (*buffers)[BYTES];

static void post(int source, int tag) {
    int at = open_count++;
    MPI_Irecv(buffers[at], BYTES, MPI_CHAR, source, tag, WORLD, &requests[at]); /* posts */
}

static void start_send(int target, int tag) {
    int at = open_count++;
    MPI_Isend(buffers[at], BYTES, MPI_CHAR, target, tag, WORLD, &requests[at]); /* sends */
}

static void complete(void) {
    MPI_Waitall(open_count, requests, statuses);
    open_count = 0;
}

/* Its neighbours lie on a ring, so that any number of ranks has all of them. */
static void halo(void) {
    for (int i = 0; i < NEIGHBOURS * messages; i++) {
        post((rank + 1 + i % NEIGHBOURS) % ranks, i);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < NEIGHBOURS * messages; i++) {
        start_send((rank + NEIGHBOURS * ranks - 1 - i % NEIGHBOURS) % ranks, i);
    }
}

static void all_to_all(void) {
    for (int i = 0; i < (ranks - 1) * messages; i++) {
        post((rank + 1 + i / messages) % ranks, i % messages);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < (ranks - 1) * messages; i++) {
        start_send((rank + 1 + i / messages) % ranks, i % messages);
    }
}

static void all_to_one(void) {
    for (int i = 0; rank != 0 && i < messages; i++) {
        start_send(0, i);
    }
    complete();
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < (ranks - 1) * messages; i++) {
        post(MPI_ANY_SOURCE, MPI_ANY_TAG);
    }
}

/* These sends return only once they have been received. */
static void late_root(void) {
    for (int i = 0; rank != 0 && i < messages; i++) {
        MPI_Ssend(buffers, BYTES, MPI_CHAR, 0, i, WORLD);
    }
    for (double end = MPI_Wtime() + 0.3; rank == 0 && MPI_Wtime() < end;) {
    }
    for (int i = 0; rank == 0 && i < (ranks - 1) * messages; i++) {
        MPI_Recv(buffers, BYTES, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    }
}

static void cancelled(void) {
    for (int i = 0; i < messages; i++) {
        post((rank + 1) % ranks, i);
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], statuses);
    }
}

#define PATTERN(name)                                                                              \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(void);
} patterns[] = {PATTERN(halo), PATTERN(all_to_all), PATTERN(all_to_one), PATTERN(late_root),
                PATTERN(cancelled)};

int main(int argc, char **argv) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    messages = (int)strtol(argv[2], NULL, 10);
    size_t room = 2 * (size_t)(ranks + NEIGHBOURS) * (size_t)messages;
    requests = calloc(room, sizeof(MPI_Request));
    statuses = calloc(room, sizeof *statuses);
    buffers = calloc(room, sizeof *buffers);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        long rounds = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
        while (strcmp(argv[1], patterns[i].name) == 0 && rounds-- > 0) {
            patterns[i].run();
            complete();
            MPI_Barrier(WORLD);
        }
    }
    return MPI_Finalize();
}
