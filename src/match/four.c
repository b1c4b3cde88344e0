/*
 * Four tables for each queue, one for each kind of receive: the design that the hints paper
 * compares with. It needs no hints, and pays for that by filing every unexpected message four
 * times.
 */
#include "match/engines.h"
#include "match/keyed.h"

static mb_matcher_t *create(const mb_match_config_t *config) {
    (void)config;
    return mb_keyed_create(sizeof(mb_keyed_t), sizeof(mb_receive_t), mb_message_size(MB_KINDS));
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    return mb_keyed_append_message(matcher, message, item, MB_KINDS);
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    *depth = 0;
    return mb_keyed_find_message((mb_keyed_t *)matcher, receive, depth);
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_keyed_remove_message(matcher, entry, MB_KINDS);
}

const mb_match_engine_t mb_match_four = {
    .name = "four",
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
