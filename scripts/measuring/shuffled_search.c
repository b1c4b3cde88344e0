/*
 * Takes messages in order and shuffled, in alternate rounds. What the shuffled rounds take longer
 * on rank 0 is its true time in searches. Tags lie STRIDE apart, so that they can be made to
 * collide.
 *
 * Usage: shuffled_search posted|unexpected DEPTH SWEPT_MIB STRIDE
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 8192, STEP = 8, LINE = 64, MOST_SWEPT = 64 << 20 };
static const double SECONDS = 2.5;

static int rank, depth, stride, order[MOST];
static bool is_posted;
static size_t swept_bytes;
static volatile char swept[MOST_SWEPT];
static MPI_Request requests[MOST];
static MPI_Comm control;

static void choose_order(bool is_shuffled) {
    static unsigned seed = 1;
    for (int i = 0; i < depth; i++) {
        int other = is_shuffled ? rand_r(&seed) % (i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
}

static void fill_queue(void) {
    for (int i = 0; i < depth; i++) {
        if (is_posted && rank == 0) {
            MPI_Irecv(NULL, 0, MPI_INT, 1, i * stride, MPI_COMM_WORLD, &requests[i]);
        } else if (!is_posted && rank == 1) {
            MPI_Send(NULL, 0, MPI_INT, 0, i * stride, MPI_COMM_WORLD);
        }
    }
    MPI_Barrier(control);
}

/* Rank 0 tells rank 1 to send by a message of its own, which passes no queue of rank 0's. */
static void take_step(int first, int end) {
    if (is_posted && rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, 1, 0, control);
    } else if (is_posted) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, control, MPI_STATUS_IGNORE);
    }
    for (int i = first; i < end; i++) {
        if (is_posted && rank == 0) {
            MPI_Wait(&requests[order[i]], MPI_STATUS_IGNORE);
        } else if (is_posted) {
            MPI_Send(NULL, 0, MPI_INT, 0, order[i] * stride, MPI_COMM_WORLD);
        } else if (rank == 0) {
            MPI_Recv(NULL, 0, MPI_INT, 1, order[i] * stride, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static double time_round(bool is_shuffled) {
    choose_order(is_shuffled);
    fill_queue();
    double seconds = 0;
    for (int first = 0; first < depth; first += STEP) {
        for (size_t at = 0; rank == 0 && at < swept_bytes; at += LINE) {
            swept[at]++;
        }
        double started = MPI_Wtime();
        take_step(first, first + STEP < depth ? first + STEP : depth);
        seconds += MPI_Wtime() - started;
    }
    return seconds;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &control);
    is_posted = strcmp(argv[1], "posted") == 0;
    depth = (int)strtol(argv[2], NULL, 10);
    swept_bytes = strtoul(argv[3], NULL, 10) << 20;
    stride = (int)strtol(argv[4], NULL, 10);
    double searching = 0, end = MPI_Wtime() + SECONDS;
    for (int goes_on = 1; goes_on; MPI_Bcast(&goes_on, 1, MPI_INT, 0, control)) {
        searching += time_round(true) - time_round(false);
        goes_on = MPI_Wtime() < end;
    }
    if (rank == 0) {
        printf("searching took %.4f s\n", searching);
    }
    return MPI_Finalize();
}
