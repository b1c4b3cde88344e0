/*
 * Moves UCX's requests and messages in and out of the engine. It needs UCX's own types, so the
 * patch includes it in tag_match.c, and engine_calls.h declares what the rest of UCX calls.
 *
 * An indexed receive is in none of UCX's lists, which can only be unlinked by walking them. An
 * indexed message stays in them, so that index can be dropped at any time.
 */
#ifndef MB_PROBE_UCX_ENGINE_GLUE_H
#define MB_PROBE_UCX_ENGINE_GLUE_H

static void mb_return_receive(ucp_tag_match_t *tm, ucp_request_t *request) {
    ucs_queue_push(&ucp_tag_exp_get_req_queue(tm, request)->queue, &request->recv.queue);
}

static void mb_return_visited_receive(mb_match_entry_t *entry, void *tm) {
    mb_return_receive(tm, entry->item);
}

/* Each of UCX's lists went in whole and in order, so each comes back in order. */
void mb_ucx_return_receives(ucp_tag_match_t *tm) {
    mb_ucx_queue_t *posted = &tm->mb_engine.queues[MB_QUEUE_POSTED];
    if (posted->index != NULL) {
        mb_masked_foreach(posted->index, MB_QUEUE_POSTED, mb_return_visited_receive, tm);
    }
    mb_ucx_engine_release(posted);
}

static void mb_note_addition(mb_ucx_queue_t *queue) {
    if (++queue->entries > queue->most_entries) {
        queue->most_entries = queue->entries;
    }
}

/* An index never shrinks, so one that is mostly gone gives way to UCX's lists. */
static void mb_note_removal(ucp_tag_match_t *tm, mb_queue_id_t id) {
    mb_ucx_queue_t *queue = &tm->mb_engine.queues[id];
    if (--queue->entries > queue->most_entries / MB_UCX_SHRINKAGE_BEFORE_RELEASE) {
        return;
    }
    if (id == MB_QUEUE_POSTED) {
        mb_ucx_return_receives(tm);
    } else {
        mb_ucx_engine_release(queue);
    }
}

/* A receive that the engine cannot take follows the others back into UCX's lists. */
static void mb_post_receive(ucp_tag_match_t *tm, ucp_request_t *request) {
    mb_matcher_t *index = tm->mb_engine.queues[MB_QUEUE_POSTED].index;
    if (index != NULL &&
        mb_masked_add_receive(index, request->recv.tag.tag, request->recv.tag.tag_mask,
                              request->recv.tag.sn, request)) {
        mb_note_addition(&tm->mb_engine.queues[MB_QUEUE_POSTED]);
        return;
    }
    if (index != NULL) {
        mb_ucx_engine_stand_down("the receives have too many masks, or memory ran out");
        mb_ucx_return_receives(tm);
    }
    mb_return_receive(tm, request);
}

void mb_ucx_push_receive(ucp_tag_match_t *tm, ucp_request_queue_t *list, ucp_request_t *request) {
    mb_ucx_number_receive(tm, request->recv.tag.tag, &request->recv.tag.mb_number);
    if (mb_ucx_is_engaged(tm, MB_QUEUE_POSTED)) {
        mb_post_receive(tm, request);
    } else {
        ucs_queue_push(&list->queue, &request->recv.queue);
    }
}

static void mb_index_list(ucp_tag_match_t *tm, ucs_queue_head_t *list) {
    ucs_queue_head_t moving;
    ucs_queue_head_init(&moving);
    ucs_queue_splice(&moving, list);
    while (!ucs_queue_is_empty(&moving)) {
        mb_post_receive(tm, ucs_queue_pull_elem_non_empty(&moving, ucp_request_t, recv.queue));
    }
}

static bool mb_create_index(mb_ucx_queue_t *queue) {
    queue->index = mb_masked_create();
    if (queue->index == NULL) {
        mb_ucx_engine_stand_down("memory ran out");
    }
    return queue->index != NULL;
}

/* Makes or drops the index as needed, and gives whether the search must use it. */
static bool mb_prepare_receives(ucp_tag_match_t *tm) {
    mb_ucx_queue_t *posted = &tm->mb_engine.queues[MB_QUEUE_POSTED];
    bool is_wanted = mb_ucx_uses_engine(&mb_ucx_state);
    if (is_wanted && posted->index == NULL && mb_create_index(posted)) {
        mb_index_list(tm, &tm->expected.wildcard.queue);
        for (size_t i = 0; i < ucs_roundup_pow2(UCP_TAG_MATCH_HASH_SIZE); i++) {
            if (!ucs_queue_is_empty(&tm->expected.hash[i].queue)) {
                mb_index_list(tm, &tm->expected.hash[i].queue);
            }
        }
    }
    if (!is_wanted || posted->entries == 0) {
        mb_ucx_return_receives(tm);
    }
    return posted->index != NULL;
}

/* The receive passes through its own list, which is empty, so that UCX keeps its own counts. */
static ucp_request_t *mb_take_receive(ucp_tag_match_t *tm, ucp_tag_t tag, uint32_t *depth) {
    mb_matcher_t *index = tm->mb_engine.queues[MB_QUEUE_POSTED].index;
    ucp_request_t *request = mb_masked_take_receive(index, tag, depth);
    if (request != NULL) {
        ucp_request_queue_t *list = ucp_tag_exp_get_req_queue(tm, request);
        ucs_queue_push(&list->queue, &request->recv.queue);
        ucp_tag_exp_delete(request, tm, list, ucs_queue_iter_begin(&list->queue));
        mb_note_removal(tm, MB_QUEUE_POSTED);
    }
    return request;
}

ucp_request_t *mb_ucx_search_receives(ucp_tag_match_t *tm, ucp_tag_t tag) {
    bool is_indexed = mb_ucx_is_engaged(tm, MB_QUEUE_POSTED) && mb_prepare_receives(tm);
    mb_ucx_search_t search = mb_ucx_arrival_begin(tm, tag);
    ucp_request_t *request;
    if (is_indexed) {
        uint32_t depth;
        request = mb_take_receive(tm, tag, &depth);
        search.depth = depth;
    } else {
        mb_ucx_walk_t walk = {.is_detour = true};
        request = mb_ucx_walk_receives(tm, tag, &walk);
        search.depth = (request != NULL) - walk.allowance;
        mb_ucx_note_walk(tm, MB_QUEUE_POSTED, search.depth);
    }
    mb_ucx_arrival_end(search, tag, request != NULL);
    return request;
}

/* UCX then finds it in its list, and cancels it as usual. */
static void mb_ucx_prepare_to_cancel(ucp_tag_match_t *tm, ucp_request_t *request) {
    mb_matcher_t *index = tm->mb_engine.queues[MB_QUEUE_POSTED].index;
    if (index != NULL && mb_masked_cancel_receive(index, request->recv.tag.tag,
                                                  request->recv.tag.tag_mask, request)) {
        mb_return_receive(tm, request);
        mb_note_removal(tm, MB_QUEUE_POSTED);
    }
}

void mb_ucx_add_message(ucp_tag_match_t *tm, ucp_recv_desc_t *message, ucp_tag_t tag) {
    mb_ucx_queue_t *unexpected = &tm->mb_engine.queues[MB_QUEUE_UNEXPECTED];
    if (unexpected->index == NULL) {
        return;
    }
    if (mb_masked_add_message(unexpected->index, tag, message)) {
        mb_note_addition(unexpected);
    } else {
        mb_ucx_engine_stand_down("memory ran out");
        mb_ucx_engine_release(unexpected);
    }
}

static bool mb_prepare_messages(ucp_tag_match_t *tm) {
    mb_ucx_queue_t *unexpected = &tm->mb_engine.queues[MB_QUEUE_UNEXPECTED];
    bool is_wanted = mb_ucx_uses_engine(&mb_ucx_state) && !ucs_list_is_empty(&tm->unexpected.all);
    if (is_wanted && unexpected->index == NULL && mb_create_index(unexpected)) {
        ucp_recv_desc_t *message;
        ucs_list_for_each(message, &tm->unexpected.all, tag_list[UCP_RDESC_ALL_LIST]) {
            mb_ucx_add_message(tm, message, ucp_rdesc_get_tag(message));
        }
    }
    if (!is_wanted || unexpected->index == NULL) {
        mb_ucx_engine_release(unexpected);
    }
    return unexpected->index != NULL;
}

/* In UCX 1.12 a matched probe's search has already done this. */
void mb_ucx_remove_found_message(ucp_tag_match_t *tm) {
    mb_matcher_t *index = tm->mb_engine.queues[MB_QUEUE_UNEXPECTED].index;
    if (index != NULL && tm->mb_engine.found != NULL) {
        mb_masked_remove_message(index, tm->mb_engine.found);
        tm->mb_engine.found = NULL;
        mb_note_removal(tm, MB_QUEUE_UNEXPECTED);
    }
}

static ucp_recv_desc_t *mb_find_message(ucp_tag_match_t *tm, ucp_tag_t tag, ucp_tag_t mask,
                                        uint32_t *depth) {
    mb_matcher_t *index = tm->mb_engine.queues[MB_QUEUE_UNEXPECTED].index;
    tm->mb_engine.found = mb_masked_find_message(index, tag, mask, depth);
    return tm->mb_engine.found == NULL ? NULL : tm->mb_engine.found->item;
}

ucp_recv_desc_t *mb_ucx_search_messages(ucp_tag_match_t *tm, ucp_tag_t tag, ucp_tag_t mask,
                                        bool removes, const char *caller) {
    /* A reader learns a communicator's context from the tag of a receive that it has just made. */
    if (mb_ucx_state.by_context != NULL) {
        mb_ucx_state.latest_receive_tag = tag;
        mb_ucx_state.latest_arrivals = &tm->mb_arrivals[tag & UINT16_MAX];
    }
    bool is_indexed = mb_ucx_is_engaged(tm, MB_QUEUE_UNEXPECTED) && mb_prepare_messages(tm);
    mb_ucx_search_t search = mb_ucx_receive_begin(tm, tag);
    ucp_recv_desc_t *message;
    if (is_indexed) {
        uint32_t depth;
        message = mb_find_message(tm, tag, mask, &depth);
        search.depth = depth;
    } else {
        message = mb_ucx_walk_messages(tm, tag, mask, false, caller, &search.depth);
        mb_ucx_note_walk(tm, MB_QUEUE_UNEXPECTED, search.depth);
    }
    mb_ucx_receive_end(search, tag, mask, caller, message != NULL,
                       message == NULL ? 0 : ucp_rdesc_get_tag(message));
    if (message != NULL && removes) {
        mb_ucx_remove_found_message(tm);
        ucp_tag_unexp_remove(message);
    }
    return message;
}

static void mb_ucx_release_indexes(ucp_tag_match_t *tm) {
    mb_ucx_return_receives(tm);
    mb_ucx_engine_release(&tm->mb_engine.queues[MB_QUEUE_UNEXPECTED]);
}

#endif
