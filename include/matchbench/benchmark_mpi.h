/* The communicators that the harness lends to a benchmark, from setup to teardown. */
#ifndef MATCHBENCH_BENCHMARK_MPI_H
#define MATCHBENCH_BENCHMARK_MPI_H

#include <mpi.h>

#include "matchbench/benchmark.h"

/* The measured ones: duplicates of the world with the case's engine and hints. No collectives. */
const MPI_Comm *mb_case_comms(const mb_case_t *c);

/* For barriers and reductions, whose messages would otherwise share the measured queues. */
MPI_Comm mb_control_comm(void);

#endif
