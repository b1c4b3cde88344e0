/*
 * UCX's searches, as the rest of UCX calls them. The patch gives UCX's own two the names below, and
 * has them count their entries. They are all that ordinary traffic runs. Counting, profiles and the
 * index are a detour through engine_glue.h, so that they take no registers from UCX's handlers.
 */
#ifndef MB_PROBE_UCX_ENGINE_CALLS_H
#define MB_PROBE_UCX_ENGINE_CALLS_H

#include "probe/ucx/hooks.h"

/* One walk through the posted queue. */
typedef struct {
    uint32_t allowance; /* entries left of the free walk; it counts down, and wraps round */
    bool is_detour;
} mb_ucx_walk_t;

MB_ALWAYS_INLINE ucp_request_t *mb_ucx_walk_receives(ucp_tag_match_t *tm, ucp_tag_t tag,
                                                     mb_ucx_walk_t *walk);
MB_ALWAYS_INLINE ucp_recv_desc_t *mb_ucx_walk_messages(ucp_tag_match_t *tm, ucp_tag_t tag,
                                                       uint64_t tag_mask, int rem,
                                                       const char *title, uint32_t *depth);

/* Told that a call is rare, the compiler keeps its cost off the usual path. It would also compile
 * the function for size, so the file that defines them is not told. */
#ifdef MB_UCX_DEFINES_DETOURS
#define MB_UCX_DETOUR
#else
#define MB_UCX_DETOUR __attribute__((cold))
#endif

#pragma GCC visibility push(hidden)

MB_UCX_DETOUR void mb_ucx_push_receive(ucp_tag_match_t *tm, ucp_request_queue_t *list,
                                       ucp_request_t *request);
MB_UCX_DETOUR ucp_request_t *mb_ucx_search_receives(ucp_tag_match_t *tm, ucp_tag_t tag);
void mb_ucx_return_receives(ucp_tag_match_t *tm);

MB_UCX_DETOUR void mb_ucx_add_message(ucp_tag_match_t *tm, ucp_recv_desc_t *message, ucp_tag_t tag);
MB_UCX_DETOUR ucp_recv_desc_t *mb_ucx_search_messages(ucp_tag_match_t *tm, ucp_tag_t tag,
                                                      ucp_tag_t mask, bool removes,
                                                      const char *caller);
void mb_ucx_remove_found_message(ucp_tag_match_t *tm);

#pragma GCC visibility pop

MB_ALWAYS_INLINE bool mb_ucx_is_engaged(const ucp_tag_match_t *tm, mb_queue_id_t queue) {
    return __builtin_expect(tm->mb_engine.queues[queue].is_engaged, 0);
}

/* After each of UCX's own searches. */
MB_ALWAYS_INLINE void mb_ucx_note_walk(ucp_tag_match_t *tm, mb_queue_id_t queue, uint32_t depth) {
    if (__builtin_expect(depth > MB_UCX_FREE_WALK, 0)) {
        mb_ucx_engine_note_walk(&tm->mb_engine.queues[queue], depth);
    }
}

/*
 * After each receive that does not match, so that a hit at the head pays nothing. True once a walk
 * is long enough for the engine to care: the search then starts again, by the detour.
 */
MB_ALWAYS_INLINE bool mb_ucx_passes_too_many(mb_ucx_walk_t *walk) {
    return __builtin_expect(--walk->allowance == 0, 0) && !walk->is_detour &&
           mb_ucx_uses_engine(&mb_ucx_state);
}

/* After UCX's search beside a wildcard receive, which is a function of its own. */
MB_ALWAYS_INLINE void mb_ucx_end_wildcard_walk(ucp_tag_match_t *tm, mb_ucx_walk_t *walk, bool hit) {
    walk->allowance -= tm->mb_engine.wildcard_walk - hit;
    if (!walk->is_detour) {
        mb_ucx_note_walk(tm, MB_QUEUE_POSTED, tm->mb_engine.wildcard_walk);
    }
}

/* Every message that a card does not match searches the posted queue exactly once. */
MB_ALWAYS_INLINE ucp_request_t *ucp_tag_exp_search(ucp_tag_match_t *tm, ucp_tag_t tag) {
    bool takes_detour = mb_ucx_takes_detour();
    tm->mb_arrivals[tag & UINT16_MAX]++;
    if (takes_detour) {
        return mb_ucx_search_receives(tm, tag);
    }
    return mb_ucx_walk_receives(tm, tag, &(mb_ucx_walk_t){.allowance = MB_UCX_FREE_WALK});
}

MB_ALWAYS_INLINE ucp_recv_desc_t *ucp_tag_unexp_search(ucp_tag_match_t *tm, ucp_tag_t tag,
                                                       uint64_t mask, int removes,
                                                       const char *caller) {
    if (mb_ucx_takes_detour()) {
        return mb_ucx_search_messages(tm, tag, mask, removes, caller);
    }
    uint32_t depth = 0;
    ucp_recv_desc_t *message = mb_ucx_walk_messages(tm, tag, mask, removes, caller, &depth);
    mb_ucx_note_walk(tm, MB_QUEUE_UNEXPECTED, depth);
    return message;
}

#endif
