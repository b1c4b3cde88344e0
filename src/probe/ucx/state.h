/* What the hooks, the engine and the profile share with a reader outside UCX. */
#ifndef MB_PROBE_UCX_STATE_H
#define MB_PROBE_UCX_STATE_H

#include "matchbench/ucx_probe.h"

extern mb_ucx_probe_t mb_ucx_state __attribute__((visibility("hidden")));
/* The bits of a bucket's number that are kept. A mask costs less than a test of one_bucket. */
extern uint32_t mb_ucx_bucket_mask __attribute__((visibility("hidden")));

#endif
