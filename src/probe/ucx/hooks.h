/* All that the UCX patch calls. Every hook runs under the worker's lock. */
#ifndef MB_PROBE_UCX_HOOKS_H
#define MB_PROBE_UCX_HOOKS_H

#include "matchbench/ucx_probe.h"
#include "probe/clock.h"

extern mb_ucx_probe_t mb_ucx_state __attribute__((visibility("hidden")));

typedef struct {
    mb_match_counts_t *counts; /* NULL where nobody watches this communicator */
    mb_match_tally_t *tally;   /* likewise; set even where searches are not counted */
    uint64_t started;
    uint32_t depth;
} mb_ucx_search_t;

static inline mb_match_counts_t *mb_ucx_find_counts(uint64_t tag) {
    mb_match_counts_t **by_context = mb_ucx_state.by_context;
    return by_context == NULL ? NULL : by_context[tag & mb_ucx_state.context_mask];
}

static inline mb_match_tally_t *mb_ucx_find_tally(uint64_t tag) {
    mb_match_tally_t **by_context = mb_ucx_state.tally_by_context;
    return by_context == NULL ? NULL : by_context[tag & mb_ucx_state.context_mask];
}

static inline mb_ucx_search_t mb_ucx_search_begin(uint64_t tag) {
    mb_match_counts_t *counts = mb_ucx_find_counts(tag);
    mb_match_tally_t *tally = mb_ucx_find_tally(tag);
    uint64_t started = counts != NULL && mb_ucx_state.timed ? mb_clock_read() : 0;
    return (mb_ucx_search_t){counts, tally, started, 0};
}

/* A reader learns a communicator's context from the tag of a receive that it has just made. */
static inline mb_ucx_search_t mb_ucx_receive_begin(uint64_t tag) {
    if (mb_ucx_state.by_context != NULL) {
        mb_ucx_state.latest_receive_tag = tag;
    }
    return mb_ucx_search_begin(tag);
}

static inline void mb_ucx_search_end(mb_ucx_search_t search, mb_outcome_t outcome) {
    /* Every message that the card does not match searches the posted queue exactly once. */
    if ((outcome == MB_POSTED_HIT || outcome == MB_POSTED_MISS) && search.tally != NULL) {
        search.tally->in_software++;
    }
    if (search.counts == NULL) {
        return;
    }
    if (mb_ucx_state.timed) {
        uint64_t time_ns = mb_clock_ns_since(search.started);
        mb_search_counts_add_time(&search.counts->searches[outcome], time_ns);
    }
    mb_search_counts_add_depth(&search.counts->searches[outcome], search.depth);
}

static inline void mb_ucx_count_hardware_match(uint64_t tag) {
    mb_match_counts_t *counts = mb_ucx_find_counts(tag);
    mb_match_tally_t *tally = mb_ucx_find_tally(tag);
    mb_ucx_state.hardware_matches++;
    if (tally != NULL) {
        tally->by_card++;
    }
    if (counts != NULL) {
        counts->in_hardware++;
    }
}

#endif
