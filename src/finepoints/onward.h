/*
 * This library defines MPI's calls on requests. For a request that is not a channel, it passes the
 * call to the next library that defines it, so that a preloaded profiler still sees it.
 */
#ifndef FP_ONWARD_H
#define FP_ONWARD_H

#include <mpi.h>

#pragma GCC visibility push(hidden)

/* clang-format off */
#define FP_FOR_EACH_WRAPPED_CALL(DO)                                                               \
    DO(Start) DO(Startall) DO(Cancel) DO(Request_free) DO(Request_get_status)                      \
    DO(Test) DO(Testall) DO(Testany) DO(Testsome) DO(Wait) DO(Waitall) DO(Waitany) DO(Waitsome)
/* clang-format on */

#define FP_DECLARE_CALL(name) __typeof__(PMPI_##name) *(name);
typedef struct {
    FP_FOR_EACH_WRAPPED_CALL(FP_DECLARE_CALL)
} fp_request_calls_t;

extern fp_request_calls_t fp_onward;

#pragma GCC visibility pop

#endif
