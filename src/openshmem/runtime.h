/* OpenSHMEM beside the harness's MPI. Ranks and processing elements have the same numbers. */
#ifndef MB_OPENSHMEM_RUNTIME_H
#define MB_OPENSHMEM_RUNTIME_H

#include <shmem.h>

#include "matchbench/benchmark.h"

extern const mb_runtime_t mb_openshmem;

/* Collective. Takes page-aligned symmetric memory, or says how to get a larger heap. */
mb_status_t mb_openshmem_allocate(uint64_t bytes, void **memory, mb_error_t *error);

/* The calling OpenMP thread's private context, which lasts until the runtime finishes. */
bool mb_openshmem_find_own_context(shmem_ctx_t *context);

#endif
