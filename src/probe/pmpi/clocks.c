#include "probe/pmpi/clocks.h"

#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "match/map.h"
#include "probe/clock.h"

enum { PATIENCE_SECONDS = 120, ROUND_TRIPS = 32 };

typedef struct {
    uint64_t clock, job;
} greeting_t;

static struct {
    bool differ;
    MPI_Comm sharers; /* of this rank's clock */
    MPI_Comm leaders; /* the first rank of each clock, or MPI_COMM_NULL on the others */
} clocks;

/* The monotonic clock counts from a host's boot, and a time namespace can shift it. */
static uint64_t identify_clock(void) {
    char names[2][HOST_NAME_MAX + 1] = {"", ""};
    gethostname(names[0], HOST_NAME_MAX);
    (void)!readlink("/proc/self/ns/time", names[1], HOST_NAME_MAX);
    return mb_key_of_bytes(names, sizeof names);
}

static _Noreturn void give_up(const char *reason) {
    fprintf(stderr, "matchbench: cannot trace this job: %s\n", reason);
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

/* Higher ranks wait a little longer, so that the lowest one ends the job and speaks alone. */
static void wait_for_everyone(MPI_Request *request, int rank) {
    uint64_t seconds = PATIENCE_SECONDS + (uint64_t)(rank < 10 ? 2 * rank : 20);
    uint64_t deadline = mb_clock_read_monotonic() + seconds * 1000000000U;
    for (int is_done = 0; !is_done; sched_yield()) {
        if (mb_clock_read_monotonic() > deadline) {
            give_up("some ranks run without its library; LD_PRELOAD and the MATCHBENCH_PROFILE "
                    "variables must reach every rank");
        }
        PMPI_Test(request, &is_done, MPI_STATUS_IGNORE);
    }
}

uint64_t mb_clocks_meet(void) {
    int rank, ranks;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    greeting_t *all = calloc((size_t)ranks, sizeof *all), own = {identify_clock()};
    if (all == NULL) {
        give_up("out of memory");
    }
    own.job = mb_key_with(mb_key_with(own.clock, (uint64_t)getpid()), mb_clock_read_monotonic());
    MPI_Request request;
    PMPI_Iallgather(&own, 2, MPI_UINT64_T, all, 2, MPI_UINT64_T, MPI_COMM_WORLD, &request);
    wait_for_everyone(&request, rank);

    int leader = rank;
    for (int other = ranks - 1; other >= 0; other--) {
        if (all[other].clock == own.clock) {
            leader = other;
        } else {
            clocks.differ = true;
        }
    }
    uint64_t job = all[0].job;
    free(all);
    if (clocks.differ) {
        PMPI_Comm_split(MPI_COMM_WORLD, leader, rank, &clocks.sharers);
        PMPI_Comm_split(MPI_COMM_WORLD, rank == leader ? 0 : MPI_UNDEFINED, rank, &clocks.leaders);
    }
    return job;
}

static void tell_time(int asker, const mb_alignment_t *own) {
    for (int trip = 0; trip < ROUND_TRIPS; trip++) {
        PMPI_Recv(NULL, 0, MPI_BYTE, asker, 0, clocks.leaders, MPI_STATUS_IGNORE);
        uint64_t answer[2] = {mb_clock_read_monotonic() + own->offset_ns, own->error_ns};
        PMPI_Send(answer, 2, MPI_UINT64_T, asker, 0, clocks.leaders);
    }
}

/* The answer was read at some moment of the round trip, so the quickest trip says the most. */
static mb_alignment_t ask_time(int teller) {
    mb_alignment_t best = {.error_ns = UINT64_MAX};
    for (int trip = 0; trip < ROUND_TRIPS; trip++) {
        uint64_t answer[2], asked = mb_clock_read_monotonic();
        PMPI_Send(NULL, 0, MPI_BYTE, teller, 0, clocks.leaders);
        PMPI_Recv(answer, 2, MPI_UINT64_T, teller, 0, clocks.leaders, MPI_STATUS_IGNORE);
        uint64_t half = (mb_clock_read_monotonic() - asked) / 2;
        if (half + answer[1] < best.error_ns) {
            best = (mb_alignment_t){asked + half, answer[0] - (asked + half), half + answer[1]};
        }
    }
    return best;
}

/* In each round every leader that knows the time tells one more, so their number doubles. */
static void align_leaders(mb_alignment_t *alignment) {
    int rank, count;
    PMPI_Comm_rank(clocks.leaders, &rank);
    PMPI_Comm_size(clocks.leaders, &count);
    for (int aligned = 1; aligned < count; aligned *= 2) {
        if (rank < aligned && rank + aligned < count) {
            tell_time(rank + aligned, alignment);
        } else if (rank >= aligned && rank < 2 * aligned) {
            *alignment = ask_time(rank - aligned);
        }
    }
}

mb_alignment_t mb_clocks_align(void) {
    mb_alignment_t alignment = {.local_ns = mb_clock_read_monotonic()};
    if (clocks.differ) {
        if (clocks.leaders != MPI_COMM_NULL) {
            align_leaders(&alignment);
        }
        PMPI_Bcast(&alignment, sizeof alignment, MPI_BYTE, 0, clocks.sharers);
    }
    return alignment;
}
