/*
 * Programs whose time in MPI has a known cause, for the profiler. A comment that ends a line names
 * it for the tests, which expect the advice to name that line.
 *
 * Usage: sampled PATTERN [VARIATION]
 */
#include <errno.h>
#include <mpi.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 8000, ROUNDS = 5, THREADS = 2 };

static int rank, peer, values[DEPTH];
static MPI_Request requests[DEPTH];
static const char *program, *variation;

static bool is(const char *name) {
    return strcmp(variation, name) == 0;
}

static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
    }
}

/* The receiver takes the messages that wait for it backwards. */
static void take_backwards(MPI_Comm comm, bool receives, int other) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < DEPTH; i++) {
            if (receives) {
                int tag = DEPTH - 1 - i;
                MPI_Recv(values, 1, MPI_INT, other, tag, comm, MPI_STATUS_IGNORE); /* backwards */
            } else {
                MPI_Send(values, 1, MPI_INT, other, i, comm);
            }
        }
        MPI_Barrier(comm);
    }
}

static void backwards(void) {
    take_backwards(MPI_COMM_WORLD, rank == 0, peer);
}

static void exchange_in_order(void) {
    for (int i = 0; i < 1000000; i++) {
        MPI_Sendrecv(values, 1, MPI_INT, peer, 0, values + 1, 1, MPI_INT, peer, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
}

static void in_order(void) {
    exchange_in_order();
    compute(0.5);
}

static void late(void) {
    exchange_in_order();
    backwards();
}

/* Receives stay open while the messages of collectives pass them. */
static void standing(void) {
    for (int i = 0; i < DEPTH; i++) {
        MPI_Irecv(&values[i], 1, MPI_INT, peer, i, MPI_COMM_WORLD, &requests[i]); /* standing */
    }
    for (int i = 0, sum; i < 20000; i++) {
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    for (int i = 0; i < DEPTH; i++) {
        MPI_Send(&i, 1, MPI_INT, peer, i, MPI_COMM_WORLD);
    }
    MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
}

/* Rank 2 starts late, so its messages wait behind all of rank 1's. */
static void run_ahead(void) {
    usleep(rank == 2 ? 500000 : 0);
    for (int i = 0; i < 3 * DEPTH; i++) {
        MPI_Gather(&i, 1, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

static void backlog(void) {
    for (int i = 0; rank == 0 && i < ROUNDS * DEPTH; i++) {
        MPI_Send(values, 50, MPI_INT, peer, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < ROUNDS * DEPTH; i++) {
        MPI_Recv(values, 50, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void uneven(void) {
    compute(rank == 1 ? 1 : 0);
    MPI_Barrier(MPI_COMM_WORLD); /* uneven */
}

static int run_in_callback(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    backwards();
    return MPI_SUCCESS;
}

static void callback(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run_in_callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void spawned(void) {
    MPI_Comm link;
    MPI_Comm_get_parent(&link);
    bool is_child = link != MPI_COMM_NULL;
    if (!is_child) {
        MPI_Comm_spawn(program, (char *[]){"spawned", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &link, MPI_ERRCODES_IGNORE);
    }
    take_backwards(link, is_child, 0);
    MPI_Comm_disconnect(&link);
}

/* Each thread sends to itself, so no thread ever waits for a message. */
static void threads(void) {
    double end = MPI_Wtime() + 1;
#pragma omp parallel num_threads(THREADS)
    for (int tag = omp_get_thread_num(), in; MPI_Wtime() < end;) {
        MPI_Request pair[2];
        MPI_Irecv(&in, 1, MPI_INT, rank, tag, MPI_COMM_WORLD, &pair[0]);
        MPI_Isend(&tag, 1, MPI_INT, rank, tag, MPI_COMM_WORLD, &pair[1]);
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    }
}

/* Here they do nothing but wait, during which a library may well pass its lock around. */
static void waiting_threads(void) {
    for (int round = 0; round < 200; round++) {
        usleep(rank == 1 ? 5000 : 0);
#pragma omp parallel num_threads(rank == 0 ? THREADS : 1)
        for (int tag = 0; tag < THREADS; tag++) {
            if (rank == 1) {
                MPI_Send(NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD);
            } else if (tag == omp_get_thread_num()) {
                MPI_Recv(NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
    }
}

/* One thread posts ten receives at a time, and the other completes them. */
static void handed_over(void) {
#pragma omp parallel num_threads(THREADS)
    for (int round = 0; round < 100; round++) {
        for (int i = 0; omp_get_thread_num() == 0 && i < 10; i++) {
            MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, &requests[i]);
        }
#pragma omp barrier
        for (int i = 0; omp_get_thread_num() == 1 && i < 10; i++) {
            MPI_Send(&i, 1, MPI_INT, rank, i, MPI_COMM_WORLD);
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        }
#pragma omp barrier
    }
}

/* Each function moves a different number of ints. What MPI ignores is left invalid. */
static void collectives(void) {
    int *in = values + DEPTH / 2, counts[] = {7, 7}, places[] = {0, 7};
    MPI_Datatype none = MPI_DATATYPE_NULL, at_root = rank == 0 ? MPI_INT : none;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Bcast(values, 2, MPI_INT, 0, world);
    MPI_Allreduce(MPI_IN_PLACE, values, 3, MPI_INT, MPI_SUM, world);
    MPI_Allgather(MPI_IN_PLACE, -1, none, values, 4, MPI_INT, world);
    MPI_Scatter(values, 5, at_root, in, 5, MPI_INT, 0, world);
    MPI_Gather(values, 6, MPI_INT, in, 6, at_root, 0, world);
    MPI_Alltoallv(values, counts, places, MPI_INT, in, counts, places, MPI_INT, world);
    MPI_Ialltoall(values, 8, MPI_INT, in, 8, MPI_INT, world, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Comm reversed;
    MPI_Comm_split(world, 0, -rank, &reversed);
    MPI_Sendrecv(values, 9 + rank, MPI_INT, rank, 0, in, 10, MPI_INT, rank, 0, reversed,
                 MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
}

static volatile sig_atomic_t own_signals, stray_signals;

static void count_signal(int number) {
    own_signals += number == SIGPROF;
    stray_signals += number != SIGPROF;
}

/* It takes signals for itself, sleeps often, and then searches. */
static void signals(void) {
    struct sigaction action = {.sa_handler = count_signal};
    for (int number = is("all") ? SIGRTMIN : SIGRTMIN + 4; number <= SIGRTMAX; number++) {
        sigaction(number, &action, NULL);
    }
    int interruptions = 0;
    for (int i = 0; i < 2000; i++) {
        compute(1e-4);
        interruptions += (i % 2 ? usleep(20) : poll(NULL, 0, i % 100 == 0)) != 0 && errno == EINTR;
    }
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_usec = 1000}}, NULL);
    backwards();
    while (own_signals == 0) {
    }
    printf("%d interruptions, %d stray signals\n", interruptions, stray_signals);
}

#if MPI_VERSION >= 4
static void partitioned(void) {
    for (int i = 0; rank == 0 && i < DEPTH; i++) {
        MPI_Precv_init(&values[i], 1, 1, MPI_INT, peer, i, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < DEPTH; i++) {
        MPI_Psend_init(&values[i], 1, 1, MPI_INT, peer, DEPTH - 1 - i, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &requests[i]);
    }
    MPI_Startall(DEPTH, requests);
    for (int i = 0; rank == 1 && i < DEPTH; i++) {
        MPI_Pready(0, requests[i]);
    }
    MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < DEPTH; i++) {
        MPI_Request_free(&requests[i]);
    }
}

static int run_in_session(void) {
    MPI_Session session;
    MPI_Group all;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "sampled", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    take_backwards(comm, rank == 0, 1 - rank);
    MPI_Comm_free(&comm);
    MPI_Group_free(&all);
    return MPI_Session_finalize(&session);
}
#endif

#define PATTERN(name, level)                                                                       \
    { #name, name, MPI_THREAD_##level }

static const struct {
    const char *name;
    void (*run)(void);
    int level;
} patterns[] = {
    PATTERN(backwards, SINGLE),
    PATTERN(in_order, SINGLE),
    PATTERN(late, SINGLE),
    PATTERN(standing, SINGLE),
    PATTERN(run_ahead, SINGLE),
    PATTERN(backlog, SINGLE),
    PATTERN(uneven, SINGLE),
    PATTERN(callback, SINGLE),
    PATTERN(spawned, SINGLE),
    PATTERN(collectives, SINGLE),
    PATTERN(signals, SINGLE),
    PATTERN(threads, MULTIPLE),
    PATTERN(waiting_threads, MULTIPLE),
    PATTERN(handed_over, MULTIPLE),
#if MPI_VERSION >= 4
    PATTERN(partitioned, SINGLE),
#endif
};

int main(int argc, char **argv) {
    program = argv[0];
    variation = argc > 2 ? argv[2] : "";
#if MPI_VERSION >= 4
    if (strcmp(argv[1], "session") == 0) {
        return run_in_session();
    }
#endif
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0) {
            int granted;
            MPI_Init_thread(NULL, NULL, patterns[i].level, &granted);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            peer = 1 - rank;
            patterns[i].run();
            return MPI_Finalize();
        }
    }
    return EXIT_FAILURE;
}
