/* The envelopes that one simulated round queues, and the order in which it matches them. */
#ifndef MB_SIM_WORKLOAD_H
#define MB_SIM_WORKLOAD_H

#include "matchbench/match.h"
#include "matchbench/statistics.h"
#include "matchbench/stencil.h"

typedef struct {
    uint32_t comm;
    mb_envelope_t envelope;
} mb_sim_key_t;

typedef struct {
    uint32_t count;
    mb_sim_key_t *queued;
    mb_sim_key_t *matching; /* the same keys, in another order */
    uint32_t *order;        /* working space */
    struct mb_sim_numbered *numbered;
    uint32_t *expected; /* for each of `matching`: the position in `queued` that it must take */
} mb_workload_t;

/* Release the workload whatever this returns. */
bool mb_workload_init(mb_workload_t *workload, uint32_t count);
void mb_workload_release(mb_workload_t *workload);

/* The hints paper's experiment: random keys, which may repeat, matched in a random order. */
void mb_workload_fill_random(mb_workload_t *workload, uint32_t comms, uint32_t sources,
                             uint32_t tags, mb_random_t *random);

/* One source, and the tags 0, stride, 2 * stride and so on. */
void mb_workload_fill_strided(mb_workload_t *workload, uint32_t stride, mb_permutation_t order,
                              mb_random_t *random);

/* Threads run one after another in a random order, and each keeps its own messages in order. */
void mb_workload_fill_halo(mb_workload_t *workload, const mb_stencil_plan_t *plan,
                           mb_random_t *random);

#endif
