/* Plain MPI-4 programs, run on finepoints_mpi4.h. `communicators` takes 4 ranks, and the rest 2. */
#include "matchbench/finepoints_mpi4.h"

#include "finepoints_support.h"

enum { PARTS = 4, COUNT = 4096, TAG = 7, MANY = 2000, SLICE = 8 };

static MPI_Request open_end(int *buffer, int count, int tag) {
    MPI_Request request;
    if (rank == SENDER) {
        MPI_Psend_init(buffer, PARTS, count / PARTS, MPI_INT, RECEIVER, tag, WORLD, MPI_INFO_NULL,
                       &request);
    } else {
        MPI_Precv_init(buffer, 2, count / 2, MPI_INT, SENDER, tag, WORLD, MPI_INFO_NULL, &request);
    }
    return request;
}

static void pass_round_ring(MPI_Comm comm) {
    static int sent[COUNT], received[COUNT], round;
    int here, ranks;
    MPI_Request requests[2];
    MPI_Comm_rank(comm, &here);
    MPI_Comm_size(comm, &ranks);
    int before = (here + ranks - 1) % ranks;
    MPI_Psend_init(sent, PARTS, COUNT / PARTS, MPI_INT, (here + 1) % ranks, TAG, comm,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(received, 1, COUNT, MPI_INT, before, TAG, comm, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    fill(sent, 0, COUNT, 4 * ++round + here);
    MPI_Pready_range(0, PARTS - 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds_round(received, 0, COUNT, 4 * round + before));
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void communicators(void) {
    enum { HALF, HOST, COPY, LATE_COPY, CREATED, GROUPED, GRID, ROW, GRAPH, MERGED, KINDS };
    MPI_Comm made[KINDS], inter;
    MPI_Group half;
    MPI_Request duplication;
    MPI_Comm_split(WORLD, rank % 2, -rank, &made[HALF]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made[HOST]);
    MPI_Comm_dup(made[HALF], &made[COPY]);
    MPI_Comm_idup(WORLD, &made[LATE_COPY], &duplication);
    MPI_Wait(&duplication, MPI_STATUS_IGNORE);
    MPI_Comm_group(made[HALF], &half);
    MPI_Comm_create(WORLD, half, &made[CREATED]);
    MPI_Comm_create_group(WORLD, half, TAG, &made[GROUPED]);
    MPI_Group_free(&half);
    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &made[GRID]);
    MPI_Cart_sub(made[GRID], (int[]){0, 1}, &made[ROW]);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &rank, &rank, 1, &rank, &rank, MPI_INFO_NULL, 0,
                                   &made[GRAPH]);
    MPI_Intercomm_create(made[HALF], 0, WORLD, 3 - rank % 2, TAG, &inter);
    MPI_Intercomm_merge(inter, rank % 2, &made[MERGED]);
    MPI_Comm_free(&inter);
    pass_round_ring(MPI_COMM_SELF);
    for (int kind = 0; kind < KINDS; kind++) {
        pass_round_ring(made[kind]);
        MPI_Comm_free(&made[kind]);
    }
}

/* The sender stays in an ordinary call until a receiver that began late has had the whole round. */
static void progress(void) {
    static int buffer[COUNT];
    usleep(rank == RECEIVER ? 50000 : 0);
    MPI_Request request = open_end(buffer, COUNT, TAG);
    for (int round = 0; round < 4; round++) {
        usleep(rank == RECEIVER ? 5000 : 0);
        MPI_Start(&request);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT, round);
            MPI_Pready_range(0, PARTS - 1, request);
            MPI_Recv(NULL, 0, MPI_INT, RECEIVER, 0, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(holds_round(buffer, 0, COUNT, round));
        if (rank == RECEIVER) {
            MPI_Send(NULL, 0, MPI_INT, SENDER, 0, WORLD);
        }
    }
    MPI_Request_free(&request);
}

/* More requests than a window has regions, on neighbouring slices of one array. */
static void many(void) {
    static int buffer[MANY * SLICE];
    static MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++) {
        requests[i] = open_end(buffer + i * SLICE, SLICE, i);
    }
    for (int round = 0; round < 3; round++) {
        MPI_Startall(MANY, requests);
        for (int i = 0; rank == SENDER && i < MANY; i++) {
            fill(buffer, i * SLICE, (i + 1) * SLICE, round);
            MPI_Pready_range(0, PARTS - 1, requests[i]);
        }
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        CHECK(holds_round(buffer, 0, MANY * SLICE, round));
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Request_free(&requests[i]);
    }
}

/* The sender is at most 64 MiB of copies ahead of a receiver that has not begun. */
static void run_ahead(void) {
    enum { LARGE = 4 << 20, REQUESTS = 6 };
    static int buffer[LARGE];
    int is_through = 0;
    if (rank == RECEIVER) {
        usleep(300000);
        MPI_Iprobe(SENDER, TAG, WORLD, &is_through, MPI_STATUS_IGNORE);
        MPI_Iprobe(SENDER, TAG, WORLD, &is_through, MPI_STATUS_IGNORE);
        CHECK(!is_through);
    }
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Request request = open_end(buffer, LARGE, TAG);
        MPI_Start(&request);
        if (rank == SENDER) {
            buffer[0] = i;
            MPI_Pready_range(0, PARTS - 1, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(buffer[0] == i);
        MPI_Request_free(&request);
    }
    MPI_Sendrecv_replace(&is_through, 1, MPI_INT, 1 - rank, TAG, 1 - rank, TAG, WORLD,
                         MPI_STATUS_IGNORE);
}

static void progress_then_many(void) {
    progress();
    run_ahead();
    many();
}

int main(int argc, char **argv) {
    static const scenario_t scenarios[] = {
        {"communicators", communicators, MPI_THREAD_SINGLE},
        {"progress", progress_then_many, MPI_THREAD_SINGLE},
        {"progress-threaded", progress, MPI_THREAD_MULTIPLE},
        {NULL, NULL, 0},
    };
    return run_scenario(scenarios, argv[argc - 1]);
}
