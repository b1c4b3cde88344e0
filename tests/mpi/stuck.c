/*
 * Jobs that never finish, each for one reason. A comment that ends a line names it for the tests,
 * which expect the advice to name that line.
 *
 * Usage: stuck PATTERN [EXCHANGES], with so many sound exchanges between ranks 0 and 1 first
 */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { LARGE = 1 << 20, MANY = 100, SPOILT = 57 };

static int rank, ranks, values[LARGE];
static MPI_Request requests[MANY];

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these programs are wrong on purpose */
static void sends(void) {
    MPI_Send(values, LARGE, MPI_INT, (rank + 1) % ranks, 0, WORLD); /* sends */
    MPI_Recv(values, LARGE, MPI_INT, (rank + ranks - 1) % ranks, 0, WORLD, IGNORE);
}

static void polls(void) {
    MPI_Irecv(values, 1, MPI_INT, 1 - rank, 0, WORLD, requests); /* polled */
    requests[1] = MPI_REQUEST_NULL;                              /* as one that has ended */
    for (int at = 0, is_done; requests[0] != MPI_REQUEST_NULL; at = 1 - at) {
        MPI_Test(&requests[at], &is_done, IGNORE); /* polls */
    }
}

static void threads(void) {
#pragma omp parallel for num_threads(2)
    for (int tag = 0; tag < 2; tag++) {
        MPI_Recv(&values[tag], 1, MPI_INT, 1 - rank, tag, WORLD, IGNORE); /* threads */
    }
}

static void tag(void) {
    if (rank == 0) {
        MPI_Send(values, 1, MPI_INT, 1, 7, WORLD); /* tag sent */
    } else {
        MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, IGNORE); /* tag asked */
    }
}

static void one_tag_of_many(void) {
    for (int i = 0; i < MANY; i++) {
        if (rank == 0) {
            MPI_Isend(values, 1, MPI_INT, 1, i == SPOILT ? 999 : i, WORLD, &requests[i]);
        } else {
            MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]); /* one of many */
        }
    }
    MPI_Status statuses[MANY];
    MPI_Waitall(MANY, requests, statuses);
    MPI_Barrier(WORLD);
}

static void communicator(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy); /* copy */
    if (rank == 0) {
        MPI_Ssend(values, 1, MPI_INT, 1, 0, copy); /* communicator sent */
    } else {
        MPI_Recv(values, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* communicator asked */
    }
}

static void order(void) {
    if (rank == 0) {
        MPI_Bcast(values, 1, MPI_INT, 1, WORLD); /* order first */
    }
    MPI_Barrier(WORLD); /* order second */
}

static void crossed(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(rank == 0 ? WORLD : copy); /* crossed */
}

static void meet(void) {
    MPI_Allreduce(values, &values[1], 1, MPI_INT, MPI_SUM, WORLD); /* meet */
}

static void asleep(void) {
    while (rank == 1) {
        pause();
    }
    meet();
}

static void skipped(void) {
    if (rank == 0) {
        MPI_Ibarrier(WORLD, requests); /* skipped */
        MPI_Wait(requests, IGNORE);
    }
}

static void stopped(void) {
    if (rank == 1) {
        raise(SIGSTOP);
    }
    meet();
}

static void crash(void) {
    if (rank == 1) {
        usleep(300000);
        raise(SIGSEGV);
    }
    meet();
}

static void aborts(void) {
    if (rank == 1) {
        usleep(300000);
        MPI_Abort(WORLD, 3); /* aborts */
    }
    meet();
}

static void mistake(void) {
    if (rank == 1) {
        usleep(300000);
        MPI_Send(values, -1, MPI_INT, 0, 0, WORLD);
    }
    meet();
}

/* The test plants a library that drops this message. */
static void lost(void) {
    if (rank == 0) {
        MPI_Rsend(values, 1, MPI_INT, 1, 5, WORLD);
    } else {
        MPI_Recv(values, 1, MPI_INT, 0, 5, WORLD, IGNORE); /* lost */
    }
    meet();
}

/* The only one that does finish. */
static void nap(void) {
    sleep(2);
}

/* Rank 0 keeps a message for later, while it waits for any rank, and rank 2 still works. */
static void slow_worker(void) {
    if (rank == 1) {
        MPI_Send(values, 1, MPI_INT, 0, 2, WORLD);
    } else if (rank == 0) {
        MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, IGNORE);
    }
    while (rank == 2) {
        usleep(1000);
        MPI_Barrier(MPI_COMM_SELF);
    }
}

static void slow(void) {
    for (;;) {
        usleep(rank == 1 ? 1500000 : 0);
        meet();
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

#define PATTERN(name)                                                                              \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(void);
} patterns[] = {PATTERN(sends),           PATTERN(polls),        PATTERN(threads), PATTERN(tag),
                PATTERN(one_tag_of_many), PATTERN(communicator), PATTERN(order),   PATTERN(crossed),
                PATTERN(asleep),          PATTERN(skipped),      PATTERN(stopped), PATTERN(crash),
                PATTERN(aborts),          PATTERN(mistake),      PATTERN(lost),    PATTERN(nap),
                PATTERN(slow_worker),     PATTERN(slow)};

int main(int argc, char **argv) {
    int granted;
    MPI_Init_thread(NULL, NULL,
                    strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &granted);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    for (int i = 0; argc > 2 && rank < 2 && i < strtol(argv[2], NULL, 10); i++) {
        MPI_Sendrecv(values, 1, MPI_INT, 1 - rank, i, &values[1], 1, MPI_INT, MPI_ANY_SOURCE,
                     MPI_ANY_TAG, WORLD, IGNORE);
    }
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0) {
            patterns[i].run();
        }
    }
    return MPI_Finalize();
}
