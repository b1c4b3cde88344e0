/* What the patch calls to reach the engine. It needs UCX's types; engine_glue.h has the bodies. */
#ifndef MB_PROBE_UCX_ENGINE_CALLS_H
#define MB_PROBE_UCX_ENGINE_CALLS_H

#include "probe/ucx/hooks.h"

#pragma GCC visibility push(hidden)

/* These two make or drop the index as needed, and give whether the search must use it. */
bool mb_ucx_prepare_receives(ucp_tag_match_t *tm);
bool mb_ucx_prepare_messages(ucp_tag_match_t *tm);

void mb_ucx_post_receive(ucp_tag_match_t *tm, ucp_request_t *request);
ucp_request_t *mb_ucx_take_receive(ucp_tag_match_t *tm, ucp_tag_t tag);
void mb_ucx_return_receives(ucp_tag_match_t *tm);

void mb_ucx_add_message(ucp_tag_match_t *tm, ucp_recv_desc_t *message, ucp_tag_t tag);
ucp_recv_desc_t *mb_ucx_find_message(ucp_tag_match_t *tm, ucp_tag_t tag, ucp_tag_t mask,
                                     bool removes, const char *caller);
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

#endif
