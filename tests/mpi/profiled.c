/*
 * A program with known traffic, for the profiler. In each round every rank makes a communicator
 * and sends itself three messages against the order of its receives, and one to a wildcard.
 *
 * Usage: profiled ROUNDS finalize|abort|kill|wait [STATUS]
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGES = 3, SMALL = 100, LARGE = 100000 };

static char sent[LARGE], received[MESSAGES][LARGE];

static void run_round(int rank, MPI_Comm wild) {
    MPI_Comm tame;
    MPI_Request requests[MESSAGES];
    MPI_Comm_dup(MPI_COMM_SELF, &tame);
    MPI_Comm_set_name(tame, "<b>tame</b>");
    for (int tag = 0; tag < MESSAGES; tag++) {
        MPI_Irecv(received[tag], LARGE, MPI_CHAR, 0, tag, tame, &requests[tag]);
    }
    for (int tag = MESSAGES - 1; tag >= 0; tag--) {
        MPI_Send(sent, tag == 0 ? LARGE : SMALL, MPI_CHAR, 0, tag, tame);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&tame);
    MPI_Sendrecv(sent, SMALL, MPI_CHAR, rank, 0, received[0], SMALL, MPI_CHAR, MPI_ANY_SOURCE, 0,
                 wild, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm wild;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &wild);
    MPI_Comm_set_name(wild, "wild");
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        run_round(rank, wild);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("all rounds are done");
        fflush(stdout);
    }
    if (strcmp(argv[2], "abort") == 0) {
        MPI_Abort(MPI_COMM_WORLD, 42);
    } else if (strcmp(argv[2], "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(argv[2], "wait") == 0) {
        sleep(60);
    }
    MPI_Finalize();
    return argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
}
