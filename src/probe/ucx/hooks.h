/* What the UCX patch calls to count. Every hook runs under the worker's lock.
 * `queues` is the worker's ucp_tag_match_t, which the hooks use only to tell workers apart. */
#ifndef MB_PROBE_UCX_HOOKS_H
#define MB_PROBE_UCX_HOOKS_H

#include "probe/clock.h"
#include "probe/ucx/engine.h"
#include "probe/ucx/profile.h"
#include "probe/ucx/state.h"

typedef struct {
    mb_match_counts_t *counts;  /* NULL where nobody watches this communicator */
    mb_ucx_context_t *profiled; /* NULL without a profile */
    uint64_t started;
    uint32_t depth;
} mb_ucx_search_t;

/* Ordinary traffic pays for this one test, and everything else lies behind it. */
MB_ALWAYS_INLINE bool mb_ucx_takes_detour(void) {
    return __builtin_expect(mb_ucx_state.detours != 0, 0);
}

static inline mb_match_counts_t *mb_ucx_find_counts(uint64_t tag) {
    mb_match_counts_t **by_context = mb_ucx_state.by_context;
    return by_context == NULL ? NULL : by_context[tag & mb_ucx_state.context_mask];
}

static inline mb_match_tally_t *mb_ucx_find_tally(uint64_t tag) {
    mb_match_tally_t **by_context = mb_ucx_state.tally_by_context;
    return by_context == NULL ? NULL : by_context[tag & mb_ucx_state.context_mask];
}

MB_ALWAYS_INLINE mb_ucx_context_t *mb_ucx_find_profiled(const void *queues, uint64_t tag) {
    return mb_ucx_takes_detour() && queues == mb_ucx_profiled_queues ? mb_ucx_profile_find(tag)
                                                                     : NULL;
}

MB_ALWAYS_INLINE mb_ucx_search_t mb_ucx_search_begin(const void *queues, uint64_t tag,
                                                     mb_queue_id_t queue) {
    mb_ucx_search_t search = {0};
    if (__builtin_expect(mb_ucx_state.by_context == NULL && queues != mb_ucx_profiled_queues, 1)) {
        return search;
    }
    search.profiled = mb_ucx_find_profiled(queues, tag);
    search.counts = mb_ucx_find_counts(tag);
    bool is_sample = search.profiled != NULL && mb_recorder_draw(&search.profiled->recorder, queue);
    if (is_sample || (search.counts != NULL && mb_ucx_state.timed)) {
        search.started = mb_clock_read();
    }
    return search;
}

MB_ALWAYS_INLINE mb_ucx_search_t mb_ucx_arrival_begin(const void *queues, uint64_t tag) {
    return mb_ucx_search_begin(queues, tag, MB_QUEUE_POSTED);
}

MB_ALWAYS_INLINE mb_ucx_search_t mb_ucx_receive_begin(const void *queues, uint64_t tag) {
    return mb_ucx_search_begin(queues, tag, MB_QUEUE_UNEXPECTED);
}

/* One test for both, which keeps the counting out of the way of a search that has neither. */
MB_ALWAYS_INLINE bool mb_ucx_is_watched(mb_ucx_search_t search) {
    return __builtin_expect(((uintptr_t)search.counts | (uintptr_t)search.profiled) != 0, 0);
}

MB_ALWAYS_INLINE void mb_ucx_search_end(mb_ucx_search_t search, mb_outcome_t outcome) {
    if (search.profiled != NULL && mb_recorder_needs_timing(search.started, search.depth)) {
        mb_recorder_add_time(&search.profiled->recorder, search.started, search.depth, outcome);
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

MB_ALWAYS_INLINE void mb_ucx_arrival_end(mb_ucx_search_t search, uint64_t tag, bool hit) {
    if (mb_ucx_is_watched(search)) {
        mb_ucx_search_end(search, hit ? MB_POSTED_HIT : MB_POSTED_MISS);
        if (search.profiled != NULL) {
            mb_ucx_profile_arrival(search.profiled, search.depth, tag, hit);
        }
    }
}

/* `caller` is the name that UCX gives the search in its log. `found` is the message's tag. */
MB_ALWAYS_INLINE void mb_ucx_receive_end(mb_ucx_search_t search, uint64_t tag, uint64_t mask,
                                         const char *caller, bool hit, uint64_t found) {
    if (!mb_ucx_is_watched(search)) {
        return;
    }
    mb_ucx_search_end(search, hit ? MB_UNEXPECTED_HIT : MB_UNEXPECTED_MISS);
    if (search.profiled != NULL) {
        bool is_probe = strcmp(caller, "probe") == 0;
        mb_ucx_profile_receive(search.profiled, search.depth, tag, mask, is_probe, hit, found);
    }
}

MB_ALWAYS_INLINE void mb_ucx_probe_end(const void *queues, uint64_t tag, bool is_matched,
                                       bool has_message) {
    mb_ucx_context_t *profiled = mb_ucx_find_profiled(queues, tag);
    if (profiled != NULL) {
        mb_ucx_profile_probe(profiled, is_matched, has_message);
    }
}

MB_ALWAYS_INLINE void mb_ucx_note_size(const void *queues, uint64_t tag, uint64_t bytes) {
    mb_ucx_context_t *profiled = mb_ucx_find_profiled(queues, tag);
    if (profiled != NULL) {
        mb_profile_add_message(profiled->recorder.row, bytes);
    }
}

/* `number` is a field of the request, by which a trace names it if it is later withdrawn. */
MB_ALWAYS_INLINE void mb_ucx_number_receive(const void *queues, uint64_t tag, uint64_t *number) {
    mb_ucx_context_t *profiled = mb_ucx_find_profiled(queues, tag);
    if (profiled != NULL) {
        *number = profiled->receives_and_probes;
    }
}

/* A receive leaves the posted queue without a search: it is cancelled, or a card has matched it. */
static inline void mb_ucx_withdraw_receive(const void *queues, uint64_t tag, uint64_t *number,
                                           bool is_cancelled) {
    mb_ucx_context_t *profiled = mb_ucx_find_profiled(queues, tag);
    if (profiled != NULL) {
        mb_ucx_profile_withdraw(profiled, number, is_cancelled);
    }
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
