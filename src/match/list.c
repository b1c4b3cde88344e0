/* The traditional engine: one list of receives and one of messages for the whole communicator. */
#include "match/engines.h"
#include "match/queue.h"

static mb_matcher_t *create(const mb_match_config_t *config) {
    (void)config;
    return mb_matcher_create(sizeof(mb_matcher_t), sizeof(mb_match_entry_t),
                             sizeof(mb_match_entry_t));
}

static mb_match_entry_t *prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item) {
    return mb_queue_append(matcher, MB_QUEUE_POSTED, receive, item);
}

static void *prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    mb_match_entry_t *entry = mb_queue_scan_all(matcher, MB_QUEUE_POSTED, message, depth);
    return entry == NULL ? NULL : mb_queue_remove(matcher, MB_QUEUE_POSTED, entry);
}

static void prq_cancel(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_queue_remove(matcher, MB_QUEUE_POSTED, entry);
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    return mb_queue_append(matcher, MB_QUEUE_UNEXPECTED, message, item);
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    return mb_queue_scan_all(matcher, MB_QUEUE_UNEXPECTED, receive, depth);
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_queue_remove(matcher, MB_QUEUE_UNEXPECTED, entry);
}

const mb_match_engine_t mb_match_list = {
    .name = "list",
    .create = create,
    .destroy = mb_matcher_destroy,
    .prq_append = prq_append,
    .prq_take = prq_take,
    .prq_cancel = prq_cancel,
    .umq_append = umq_append,
    .umq_find = umq_find,
    .umq_remove = umq_remove,
    .foreach = mb_matcher_foreach,
};
