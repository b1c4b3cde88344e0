/* One rank. Prints the bytes of heap in use after a deep burst in each queue, while one entry of
 * each stays queued. */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>

enum { MESSAGES = 100000, STANDING_RECEIVE = MESSAGES, STANDING_MESSAGE };

static MPI_Request requests[MESSAGES];
static int received[MESSAGES];

static void send_own_tag(int tag) {
    MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
}

static void post(int tag) {
    MPI_Irecv(&received[tag], 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
}

/* Draining in reverse makes every search long. */
static void burst(void (*fill)(int), void (*drain)(int)) {
    for (int tag = 0; tag < MESSAGES; tag++) {
        received[tag] = -1;
        fill(tag);
    }
    for (int tag = MESSAGES - 1; tag >= 0; tag--) {
        drain(tag);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int tag = 0; tag < MESSAGES; tag++) {
        if (received[tag] != tag) {
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    struct mallinfo2 heap = mallinfo2();
    printf("%zu\n", heap.uordblks + heap.hblkhd);
}

int main(int argc, char **argv) {
    MPI_Request standing;
    int value;
    MPI_Init(&argc, &argv);
    MPI_Irecv(&value, 1, MPI_INT, 0, STANDING_RECEIVE, MPI_COMM_WORLD, &standing);
    send_own_tag(STANDING_MESSAGE);
    burst(post, send_own_tag);
    burst(send_own_tag, post);
    send_own_tag(STANDING_RECEIVE);
    MPI_Wait(&standing, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 0, STANDING_MESSAGE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
