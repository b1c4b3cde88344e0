/*
 * One table for each queue, keyed on source and tag, after "Performance Improvements of Parallel
 * Applications thanks to MPI-4.0 Hints" (Moraru, Roussel, Taboada, Jaillet, Perache and Krajecki).
 *
 * Collectives use wildcards whatever the program has promised, so those stay correct here, but a
 * wildcard receive walks the unexpected queue.
 */
#include "match/engines.h"
#include "match/keyed.h"

enum { KINDS_FILED = 1 };

static mb_matcher_t *create(const mb_match_config_t *config) {
    (void)config;
    return mb_keyed_create(sizeof(mb_keyed_t), sizeof(mb_receive_t), mb_message_size(KINDS_FILED));
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    return mb_keyed_append_message(matcher, message, item, KINDS_FILED);
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    if (mb_kind_of(receive) != MB_KIND_EXACT) {
        return mb_queue_scan_all(matcher, MB_QUEUE_UNEXPECTED, receive, depth);
    }
    *depth = 0;
    return mb_keyed_find_message((mb_keyed_t *)matcher, receive, depth);
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_keyed_remove_message(matcher, entry, KINDS_FILED);
}

const mb_match_engine_t mb_match_hash = {
    .name = "hash",
    .needs_hints = true,
    .create = create,
    .destroy = mb_keyed_destroy,
    .prq_append = mb_keyed_prq_append,
    .prq_take = mb_keyed_prq_take,
    .prq_cancel = mb_keyed_prq_cancel,
    .umq_append = umq_append,
    .umq_find = umq_find,
    .umq_remove = umq_remove,
    .foreach = mb_matcher_foreach,
};
