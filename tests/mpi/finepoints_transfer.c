/* When and how the library moves data. Two ranks. */
#include <omp.h>

#include "finepoints_support.h"
#include "matchbench/statistics.h"

enum { PARTS = 8, SHARE = 16384, COUNT = PARTS * SHARE, TAG = 7 };

static int buffer[COUNT];

static MPI_Request open_mpi4(int sender_parts, int receiver_parts, MPI_Info info) {
    MPI_Request request;
    if (rank == SENDER) {
        FP_Psend_init(buffer, sender_parts, COUNT / sender_parts, MPI_INT, RECEIVER, TAG, WORLD,
                      info, &request);
    } else {
        FP_Precv_init(buffer, receiver_parts, COUNT / receiver_parts, MPI_INT, SENDER, TAG, WORLD,
                      info, &request);
    }
    return request;
}

static bool has_arrived(MPI_Request request, int partition) {
    int arrived;
    FP_Parrived(request, partition, &arrived);
    return arrived;
}

static void finish(MPI_Request *request, int round) {
    MPI_Wait(request, MPI_STATUS_IGNORE);
    CHECK(holds_round(buffer, 0, COUNT, round));
}

/* Under RMA the receiver sees the data without making one MPI call. */
static void early(void) {
    MPI_Request request = open_mpi4(PARTS, PARTS / 2, MPI_INFO_NULL);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        MPI_Barrier(WORLD);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT - SHARE, round);
            FP_Pready_range(0, PARTS - 2, request);
            MPI_Barrier(WORLD);
            fill(buffer, COUNT - SHARE, COUNT, round);
            FP_Pready(PARTS - 1, request);
        } else {
            bool is_rma = statistics_of(request).transport == FP_TRANSPORT_RMA;
            while (is_rma && getenv("FINEPOINTS_TRANSPORT") == NULL &&
                   !holds_round(buffer, 0, COUNT - SHARE, round)) {
            }
            while (!has_arrived(request, 0) || !has_arrived(request, 1) ||
                   !has_arrived(request, 2)) {
            }
            CHECK(holds_round(buffer, 0, 6 * SHARE, round) && !has_arrived(request, 3));
            printf("%s\n", is_rma ? "rma" : "sends");
            MPI_Barrier(WORLD);
        }
        finish(&request, round);
    }
    MPI_Request_free(&request);
}

static void aggregation(void) {
    MPI_Info info = make_info("finepoints_aggregate", sizeof buffer / 4);
    MPI_Request request = open_mpi4(1024, 4, info);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        MPI_Barrier(WORLD);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT, round);
            for (int partition = 0; partition < 1024; partition++) {
                FP_Pready(partition, request);
            }
        }
        finish(&request, round);
    }
    long long transfers = statistics_of(request).transfers;
    CHECK(rank == RECEIVER || (transfers >= 2 && transfers <= 8));
    MPI_Request_free(&request);
}

/* The sender never calls the library between its first ready call and the receiver's answer. */
static void timeout(void) {
    for (int timeout_us = 0; timeout_us <= 2000; timeout_us += 2000) {
        MPI_Info info = make_info("finepoints_timeout_us", timeout_us);
        MPI_Info_set(info, "finepoints_aggregate", "1000000000");
        MPI_Request request = open_mpi4(PARTS, PARTS, info);
        MPI_Start(&request);
        if (rank == SENDER) {
            fill(buffer, 0, COUNT, timeout_us / 2000);
            FP_Pready(0, request);
        }
        for (double end = MPI_Wtime() + (timeout_us > 0 ? 30 : 0.2);
             rank == RECEIVER && MPI_Wtime() < end && !has_arrived(request, 0);) {
        }
        CHECK(rank == SENDER || has_arrived(request, 0) == (timeout_us > 0));
        MPI_Barrier(WORLD);
        if (rank == SENDER) {
            FP_Pready_range(1, PARTS - 1, request);
        }
        finish(&request, timeout_us / 2000);
        MPI_Request_free(&request);
    }
}

static MPI_Request open_papers(void) {
    MPI_Request request;
    if (rank == SENDER) {
        MPIX_Partitioned_send_init(buffer, COUNT, MPI_INT, RECEIVER, TAG, PARTS, MPI_INFO_NULL,
                                   WORLD, &request);
    } else {
        MPIX_Partitioned_recv_init(buffer, COUNT, MPI_INT, SENDER, TAG, MPI_INFO_NULL, WORLD,
                                   &request);
    }
    return request;
}

static void mark_by_threads(MPI_Request *request, int round) {
#pragma omp parallel for num_threads(4)
    for (int part = 0; part < PARTS; part++) {
        fill(buffer, part * SHARE, (part + 1) * SHARE, round);
        MPIX_Pready(buffer, SHARE, MPI_INT, part * SHARE, request);
    }
}

/* The paper's requests need no start, and the sender runs ahead while the receiver still reads. */
static void slow_reader(void) {
    MPI_Request request = open_papers();
    for (int round = 0; round < 6; round++) {
        if (rank == SENDER) {
            mark_by_threads(&request, round);
        }
        finish(&request, round);
        usleep(rank == RECEIVER ? 30000 : 0);
        CHECK(holds_round(buffer, 0, COUNT, round));
    }
    MPI_Request_free(&request);
}

/* Each end in turn blocks in MPI itself while the other waits for the round. */
static void blocked_peer(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    for (int round = 0; round < 4; round++) {
        int blocker = round % 2 == 0 ? SENDER : RECEIVER;
        usleep(rank == RECEIVER ? 30000 : 0);
        request = round == 0 ? open_papers() : request;
        MPI_Start(&request);
        if (rank == SENDER) {
            mark_by_threads(&request, round);
        }
        if (rank == blocker) {
            MPI_Barrier(WORLD);
        }
        finish(&request, round);
        if (rank != blocker) {
            MPI_Barrier(WORLD);
        }
    }
    MPI_Request_free(&request);
}

static void ipsend(void) {
    MPI_Request request;
    int seen = 0;
    if (rank == SENDER) {
        MPIX_Ipsend(buffer, COUNT, MPI_INT, RECEIVER, TAG, 3, MPI_INFO_NULL, WORLD, &request);
        fill(buffer, 0, COUNT, 1);
        MPIX_Pready(buffer + 5, COUNT - 5, MPI_INT, 5, &request);
        MPIX_Pready(buffer, 2, MPI_INT, 0, &request);
    }
    MPI_Barrier(WORLD);
    MPI_Iprobe(SENDER, TAG, WORLD, &seen, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    if (rank == SENDER) {
        MPIX_Pready(buffer, 3, MPI_INT, 2, &request);
    } else {
        MPI_Irecv(buffer, COUNT, MPI_INT, SENDER, TAG, WORLD, &request);
    }
    finish(&request, 1);
    CHECK(!seen && request == MPI_REQUEST_NULL);
}

/* Both ranks send and receive at once. Both draw the same shapes, and each its own orders. */
static void stress(void) {
    static int incoming[COUNT];
    static uint32_t order[COUNT];
    mb_random_t shared = mb_random_start(6, 0), own = mb_random_start(6, (uint64_t)rank + 1);
    for (int shape = 0; shape < 24; shape++) {
        int parts = 1 + (int)mb_random_below(&shared, shape % 2 ? 8 : 700);
        int count = parts * (1 + (int)mb_random_below(&shared, COUNT / 1024)) + shape % 3 * 5;
        int cells = 1 + (int)mb_random_below(&shared, 40);
        MPI_Info info =
            make_info("finepoints_aggregate", (long)mb_random_below(&own, 4) * count / 2);
        MPI_Info_set(info, "finepoints_timeout_us", shape % 4 == 0 ? "50" : "0");
        MPI_Request requests[2];
        MPIX_Partitioned_send_init(buffer, count, MPI_INT, 1 - rank, TAG, parts, info, WORLD,
                                   requests);
        MPIX_Partitioned_recv_init(incoming, count, MPI_INT, 1 - rank, TAG,
                                   make_info("finepoints_partitions", cells), WORLD, &requests[1]);
        for (int round = shape * 10; round < shape * 10 + 10; round++) {
            mb_permutation_fill(order, (uint32_t)parts, MB_ORDER_SHUFFLE, &own);
            MPI_Start(&requests[1]);
#pragma omp parallel for num_threads(16) schedule(dynamic)
            for (int i = 0; i < parts; i++) {
                int begin = (int)((long)count * order[i] / parts);
                int end = (int)((long)count * (order[i] + 1) / parts), cell = i % cells;
                fill(buffer, begin, end, round);
                MPIX_Pready(buffer, end - begin, MPI_INT, begin, &requests[0]);
                CHECK(
                    !has_arrived(requests[1], cell) ||
                    holds_round(incoming, count * cell / cells, count * (cell + 1) / cells, round));
            }
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            CHECK(holds_round(incoming, 0, count, round));
        }
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
}

int main(int argc, char **argv) {
    static const scenario_t scenarios[] = {
        {"early", early, MPI_THREAD_MULTIPLE},
        {"aggregation", aggregation, MPI_THREAD_SINGLE},
        {"timeout", timeout, MPI_THREAD_MULTIPLE},
        {"slow-reader", slow_reader, MPI_THREAD_MULTIPLE},
        {"serialized", slow_reader, MPI_THREAD_SERIALIZED},
        {"funneled", slow_reader, MPI_THREAD_FUNNELED},
        {"blocked-peer", blocked_peer, MPI_THREAD_MULTIPLE},
        {"ipsend", ipsend, MPI_THREAD_SINGLE},
        {"stress", stress, MPI_THREAD_MULTIPLE},
        {NULL, NULL, 0},
    };
    return run_scenario(scenarios, argv[argc - 1]);
}
