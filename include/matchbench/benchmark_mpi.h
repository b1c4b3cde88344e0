/* The communicators that the harness lends to a benchmark, from setup to teardown. */
#ifndef MATCHBENCH_BENCHMARK_MPI_H
#define MATCHBENCH_BENCHMARK_MPI_H

#include <mpi.h>

#include "matchbench/benchmark.h"

/*
 * The measured ones: the ranks of the world, with the case's engine and hints. The messages of a
 * collective on them pass through the same queues, and are counted.
 */
const MPI_Comm *mb_case_comms(const mb_case_t *c);

/* Counts on `comm`, such as a library's own duplicate, in place of the first measured one. */
void mb_case_count_on(mb_case_t *c, MPI_Comm comm);

/*
 * Lets a card take this rank's receives from `peers`, which must call it with this rank among
 * theirs. Under UCX it exchanges one large message with each, on every measured communicator,
 * whether or not hardware matching is requested. Call it before posting any receive there.
 */
void mb_case_prime(const mb_case_t *c, const int *peers, int peer_count);

/* Leaves this rank out of the card's share, because all that it receives is acknowledgements. */
void mb_case_receives_only_replies(mb_case_t *c);

/* For barriers and reductions, whose messages would otherwise share the measured queues. */
MPI_Comm mb_control_comm(void);

/* Collective over all ranks. MPI_Win_allocate, with a refusal where the library cannot. */
mb_status_t mb_allocate_window(MPI_Comm comm, uint64_t bytes, void *memory, MPI_Win *win,
                               mb_error_t *error);

#endif
