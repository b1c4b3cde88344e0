/* The library's calls: wildcards, datatypes, request arrays, lifetimes and errors. Two ranks. */
#include "finepoints_support.h"

enum { COUNT = 1200, TAG = 7, MANY = 100 };

static int buffers[MANY][COUNT];

static void send_all(int *buffer, int round, MPI_Request *request) {
    fill(buffer, 0, COUNT, round);
    MPIX_Pready(buffer, COUNT, MPI_INT, 0, request);
}

static void open_end(int *buffer, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    if (rank == SENDER) {
        MPIX_Partitioned_send_init(buffer, COUNT, MPI_INT, RECEIVER, tag, 1, MPI_INFO_NULL, comm,
                                   request);
    } else {
        MPIX_Partitioned_recv_init(buffer, COUNT, MPI_INT, source, tag, MPI_INFO_NULL, comm,
                                   request);
    }
}

static void free_all(int count, MPI_Request *requests) {
    for (int i = 0; i < count; i++) {
        CHECK(MPI_Request_free(&requests[i]) == MPI_SUCCESS && requests[i] == MPI_REQUEST_NULL);
    }
}

/* Ends pair up in order of initialisation, and there are more of them than a window takes. */
static void wildcards(void) {
    MPI_Request requests[MANY];
    MPI_Status statuses[MANY];
    for (int i = 0; i < MANY; i++) {
        bool is_wild = rank == RECEIVER && i % 10 == 3;
        open_end(buffers[i], is_wild ? MPI_ANY_SOURCE : SENDER, is_wild ? MPI_ANY_TAG : TAG, WORLD,
                 &requests[i]);
    }
    for (int round = 0; round < 2; round++) {
        for (int i = MANY - 1; rank == SENDER && i >= 0; i--) {
            send_all(buffers[i], round * MANY + i, &requests[i]);
        }
        MPI_Waitall(MANY, requests, statuses);
        for (int i = 0, count; rank == RECEIVER && i < MANY; i++) {
            MPI_Get_count(&statuses[i], MPI_INT, &count);
            CHECK(holds_round(buffers[i], 0, COUNT, round * MANY + i) && count == COUNT);
            CHECK(statuses[i].MPI_SOURCE == SENDER && statuses[i].MPI_TAG == TAG);
        }
    }
    free_all(MANY, requests);
}

/* Every third integer goes out, and pairs come in swapped, with no gap to give that away. */
static void datatypes(void) {
    MPI_Datatype type;
    MPI_Request request;
    int *buffer = buffers[0], arrived = 0;
    if (rank == SENDER) {
        MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &type);
    } else {
        MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &type);
    }
    MPI_Type_commit(&type);
    if (rank == SENDER) {
        FP_Psend_init(buffer, 4, 100, type, RECEIVER, TAG, WORLD, MPI_INFO_NULL, &request);
    } else {
        FP_Precv_init(buffer, 5, 40, type, SENDER, TAG, WORLD, MPI_INFO_NULL, &request);
    }
    MPI_Type_free(&type);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT, round);
            FP_Pready_list(2, (int[]){2, 0}, request);
        }
        for (arrived = rank == SENDER; !arrived;) {
            FP_Parrived(request, 0, &arrived);
        }
        CHECK(rank == SENDER || buffer[78] == value_at(round, 3 * 79));
        MPI_Barrier(WORLD);
        if (rank == SENDER) {
            FP_Pready_list(2, (int[]){1, 3}, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; rank == RECEIVER && i < COUNT; i++) {
            CHECK(buffer[i] == (i < 400 ? value_at(round, 3 * (i ^ 1)) : 0));
        }
    }
    free_all(1, &request);
}

/* The buffer is MPI_BOTTOM, and the type holds absolute addresses: every other integer. */
static void addresses(void) {
    MPI_Datatype placed, type;
    MPI_Request request;
    MPI_Aint address;
    int *buffer = buffers[0];
    MPI_Get_address(buffer, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &placed);
    MPI_Type_create_resized(placed, address, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    if (rank == SENDER) {
        FP_Psend_init(MPI_BOTTOM, 4, COUNT / 8, type, RECEIVER, TAG, WORLD, MPI_INFO_NULL,
                      &request);
    } else {
        FP_Precv_init(MPI_BOTTOM, 2, COUNT / 4, type, SENDER, TAG, WORLD, MPI_INFO_NULL, &request);
    }
    MPI_Type_free(&placed);
    MPI_Type_free(&type);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT, round);
            FP_Pready_list(4, (int[]){2, 0, 3, 1}, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; rank == RECEIVER && i < COUNT; i++) {
            CHECK(buffer[i] == (i % 2 == 0 ? value_at(round, i) : 0));
        }
    }
    free_all(1, &request);
}

static int collect_some(int style, MPI_Request *requests) {
    int indices[4], count = 0, done = 0;
    MPI_Status statuses[4];
    switch (style) {
    case 0:
        return MPI_Waitall(4, requests, statuses) == MPI_SUCCESS ? 3 : 0;
    case 1:
        MPI_Testall(4, requests, &done, statuses);
        return done ? 3 : 0;
    case 2:
        MPI_Waitany(4, requests, indices, statuses);
        return indices[0] != MPI_UNDEFINED;
    case 3:
        MPI_Testany(4, requests, indices, &done, statuses);
        return done && indices[0] != MPI_UNDEFINED;
    default:
        (style == 4 ? MPI_Waitsome : MPI_Testsome)(4, requests, &count, indices, statuses);
        return count;
    }
}

/* Two of ours, one of MPI's own and a null one, through each of the six array calls. */
static void arrays(void) {
    MPI_Request requests[4] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL,
                               MPI_REQUEST_NULL};
    for (int i = 0; i < 2; i++) {
        if (rank == SENDER) {
            FP_Psend_init(buffers[i], 1, COUNT, MPI_INT, RECEIVER, TAG, WORLD, MPI_INFO_NULL,
                          &requests[i]);
        } else {
            FP_Precv_init(buffers[i], 1, COUNT, MPI_INT, SENDER, TAG, WORLD, MPI_INFO_NULL,
                          &requests[i]);
        }
    }
    if (rank == SENDER) {
        MPI_Send_init(buffers[2], COUNT, MPI_INT, RECEIVER, TAG, WORLD, &requests[2]);
    } else {
        MPI_Recv_init(buffers[2], COUNT, MPI_INT, SENDER, TAG, WORLD, &requests[2]);
    }
    for (int style = 0; style < 6; style++) {
        for (int i = 0; rank == SENDER && i < 3; i++) {
            fill(buffers[i], 0, COUNT, 3 * style + i);
        }
        MPI_Startall(3, requests);
        for (int i = 0; rank == SENDER && i < 2; i++) {
            FP_Pready(0, requests[i]);
        }
        int collected = 0, index;
        while (collected < 3) {
            collected += collect_some(style, requests);
        }
        MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
        CHECK(collected == 3 && index == MPI_UNDEFINED);
        for (int i = 0; i < 3; i++) {
            CHECK(holds_round(buffers[i], 0, COUNT, 3 * style + i));
        }
    }
    free_all(3, requests);
}

static void lifetimes(void) {
    MPI_Comm comm;
    MPI_Request requests[3];
    for (int round = 0; round < 3; round++) {
        MPI_Comm_dup(WORLD, &comm);
        FP_Setup(comm, MPI_INFO_NULL);
        open_end(buffers[1], SENDER, TAG + 1, comm, requests);
        free_all(1, requests); /* never used */
        open_end(buffers[0], SENDER, TAG, comm, requests);
        if (round == 1) {
            MPI_Comm_free(&comm); /* the request outlives it */
        }
        if (rank == SENDER) {
            send_all(buffers[0], round, requests);
        }
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        CHECK(holds_round(buffers[0], 0, COUNT, round));
        free_all(1, requests);
        if (round == 0) {
            MPI_Comm_free(&comm);
        }
    }
    /* With itself, with nobody, and with nothing. */
    FP_Psend_init(NULL, 2, 0, MPI_INT, rank, TAG, WORLD, MPI_INFO_NULL, &requests[0]);
    FP_Psend_init(buffers[0], 2, 5, MPI_INT, MPI_PROC_NULL, TAG, WORLD, MPI_INFO_NULL,
                  &requests[1]);
    FP_Precv_init(NULL, 3, 0, MPI_INT, rank, TAG, WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Startall(3, requests);
    FP_Pready_range(0, 1, requests[0]);
    FP_Pready_range(0, 1, requests[1]);
    CHECK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    free_all(3, requests);
}

static void refuse_initialisations(int *buffer) {
    MPI_Request request;
    MPI_Comm not_set_up;
    MPI_Info none = MPI_INFO_NULL, negative = make_info("finepoints_aggregate", -1);
    MPI_Comm_dup(WORLD, &not_set_up);
    CHECK(FP_Precv_init(buffer, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, none, &request) ==
          MPI_ERR_RANK);
    CHECK(FP_Precv_init(buffer, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, none, &request) ==
          MPI_ERR_TAG);
    CHECK(FP_Psend_init(buffer, 0, 1, MPI_INT, 0, 0, WORLD, none, &request) == MPI_ERR_ARG);
    CHECK(FP_Psend_init(buffer, 4, 1 << 28, MPI_INT, 0, 0, WORLD, none, &request) == MPI_ERR_COUNT);
    CHECK(FP_Psend_init(buffer, 1, 1, MPI_INT, 0, 0, WORLD, negative, &request) ==
          MPI_ERR_INFO_VALUE);
    CHECK(FP_Psend_init(buffer, 1, 1, MPI_INT, 0, 0, not_set_up, none, &request) == MPI_ERR_COMM);
}

static void refuse_ready_calls(int *buffer, MPI_Request *request) {
    CHECK(FP_Pready(0, *request) == MPI_ERR_REQUEST);
    MPI_Start(request);
    fill(buffer, 0, COUNT, 1);
    CHECK(FP_Pready(1, *request) == MPI_SUCCESS);
    CHECK(FP_Pready(1, *request) == MPI_ERR_ARG);
    CHECK(FP_Pready(4, *request) == MPI_ERR_ARG && FP_Pready(-1, *request) == MPI_ERR_ARG);
    CHECK(FP_Pready_list(2, (int[]){2, 2}, *request) == MPI_ERR_ARG);
    CHECK(FP_Pready_range(0, 2, *request) == MPI_ERR_ARG);
    CHECK(MPIX_Pready(buffer, 7, MPI_INT, COUNT / 4, request) == MPI_ERR_ARG);
    CHECK(MPIX_Pready(buffer, 7, MPI_INT, COUNT - 6, request) == MPI_ERR_ARG);
    CHECK(MPIX_Pready(buffer, 7, MPI_FLOAT, 0, request) == MPI_ERR_TYPE);
    CHECK(MPIX_Pready(buffers[1], 7, MPI_INT, 0, request) == MPI_ERR_BUFFER);
    CHECK(MPI_Request_free(request) == MPI_ERR_REQUEST && MPI_Start(request) == MPI_ERR_REQUEST);
    CHECK(FP_Pready_list(3, (int[]){0, 2, 3}, *request) == MPI_SUCCESS);
}

/* After every refusal the round still ends with the right data. */
static void errors(void) {
    MPI_Request request;
    int *buffer = buffers[0], flag;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    refuse_initialisations(buffer);
    if (rank == SENDER) {
        FP_Psend_init(buffer, 4, COUNT / 4, MPI_INT, RECEIVER, TAG, WORLD, MPI_INFO_NULL, &request);
        refuse_ready_calls(buffer, &request);
    } else {
        FP_Precv_init(buffer, 4, COUNT / 4, MPI_INT, SENDER, TAG, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        CHECK(FP_Pready(0, request) == MPI_ERR_REQUEST &&
              FP_Parrived(request, 4, &flag) == MPI_ERR_ARG);
        CHECK(MPI_Request_free(&request) == MPI_ERR_REQUEST &&
              MPI_Cancel(&request) == MPI_ERR_REQUEST);
    }
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && holds_round(buffer, 0, COUNT, 1));
    free_all(1, &request);

    /* Sizes that differ fail on both ends, and nothing is written. */
    if (rank == SENDER) {
        open_end(buffer, SENDER, TAG, WORLD, &request);
    } else {
        MPIX_Partitioned_recv_init(buffer, COUNT / 2, MPI_INT, SENDER, TAG, MPI_INFO_NULL, WORLD,
                                   &request);
    }
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_TRUNCATE);
    MPI_Barrier(WORLD);
    CHECK(rank == SENDER || holds_round(buffer, 0, COUNT, 1));
    free_all(1, &request);

    /* Calls that leave a gap fail on the sender, and the receiver does not hang. */
    open_end(buffer, SENDER, TAG, WORLD, &request);
    if (rank == SENDER) {
        MPIX_Pready(buffer, 10, MPI_INT, 0, &request);
    }
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == (rank == SENDER ? MPI_ERR_ARG : MPI_SUCCESS));
    free_all(1, &request);
}

int main(int argc, char **argv) {
    static const scenario_t scenarios[] = {
        {"wildcards", wildcards, MPI_THREAD_SINGLE},
        {"datatypes", datatypes, MPI_THREAD_MULTIPLE},
        {"arrays", arrays, MPI_THREAD_SINGLE},
        {"lifetimes", lifetimes, MPI_THREAD_MULTIPLE},
        {"errors", errors, MPI_THREAD_MULTIPLE},
        {"addresses", addresses, MPI_THREAD_SINGLE},
        {NULL, NULL, 0},
    };
    return run_scenario(scenarios, argv[argc - 1]);
}
