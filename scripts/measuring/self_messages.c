/*
 * Usage: self_messages MESSAGES [burst|shuffle]
 * Messages from a rank to itself never wait, so their instruction count is exact. They go one at a
 * time, or in that order to receives that are posted 8,192 at once.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { QUEUE = 8192 };

static int tags[QUEUE];

void exchange(long messages, bool fills_queue);

static void send_singly(long messages) {
    double in, out = 1;
    for (long i = 0; i < messages; i++) {
        MPI_Request receive;
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &receive);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
}

static void send_to_full_queue(void) {
    static MPI_Request receives[QUEUE];
    static double in[QUEUE], out = 1;
    for (int tag = 0; tag < QUEUE; tag++) {
        MPI_Irecv(&in[tag], 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, &receives[tag]);
    }
    for (int i = 0; i < QUEUE; i++) {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, tags[i], MPI_COMM_WORLD);
    }
    MPI_Waitall(QUEUE, receives, MPI_STATUSES_IGNORE);
}

__attribute__((noinline)) void exchange(long messages, bool fills_queue) {
    for (; fills_queue && messages >= QUEUE; messages -= QUEUE) {
        send_to_full_queue();
    }
    send_singly(messages);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bool shuffles = argc > 2 && strcmp(argv[2], "shuffle") == 0;
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < QUEUE; i++) {
        int place = shuffles ? (int)(nrand48(seed) % (i + 1)) : i;
        tags[i] = tags[place];
        tags[place] = i;
    }
    exchange(argc > 1 ? strtol(argv[1], NULL, 10) : 1, argc > 2);
    MPI_Finalize();
    return 0;
}
