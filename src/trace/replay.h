/* Drives an engine with a trace's events, as the library was driven. */
#ifndef MB_TRACE_REPLAY_H
#define MB_TRACE_REPLAY_H

#include <stdatomic.h>

#include "matchbench/counters.h"
#include "trace/reader.h"

typedef struct {
    uint64_t searches[MB_OUTCOME_COUNT], items[MB_OUTCOME_COUNT];
    uint64_t matches;
    uint32_t max_depth;
    double seconds;
} mb_replay_t;

/*
 * Every search must hit or miss as it did in the library; otherwise this gives MB_FAILED.
 * `progress` is set now and then.
 */
mb_status_t mb_replay_run(const mb_trace_t *trace, const mb_match_engine_t *engine, uint32_t bins,
                          atomic_bool *progress, mb_replay_t *replay, mb_error_t *error);

#endif
