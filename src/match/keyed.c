#include "match/keyed.h"

static void release_tables(mb_matcher_t *matcher, mb_queue_id_t id) {
    for (int kind = 0; kind < MB_KINDS; kind++) {
        mb_table_release(matcher, &((mb_keyed_t *)matcher)->tables[id][kind]);
    }
}

mb_matcher_t *mb_keyed_create(size_t size, size_t posted_entry_size, size_t unexpected_entry_size) {
    mb_matcher_t *matcher = mb_matcher_create(size, posted_entry_size, unexpected_entry_size);
    if (matcher != NULL) {
        matcher->release_index = release_tables;
    }
    return matcher;
}

void mb_keyed_destroy(mb_matcher_t *matcher) {
    release_tables(matcher, MB_QUEUE_POSTED);
    release_tables(matcher, MB_QUEUE_UNEXPECTED);
    mb_matcher_destroy(matcher);
}

mb_match_entry_t *mb_keyed_prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item) {
    mb_keyed_t *keyed = (mb_keyed_t *)matcher;
    if (!mb_table_reserve(matcher, mb_keyed_table_of(keyed, receive), 1)) {
        return NULL;
    }
    mb_match_entry_t *entry = mb_queue_append(matcher, MB_QUEUE_POSTED, receive, item);
    if (entry != NULL) {
        mb_keyed_file_receive(keyed, (mb_receive_t *)entry);
    }
    return entry;
}

void *mb_keyed_prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    uint32_t examined = 0;
    mb_receive_t *receive = mb_keyed_claim_receive((mb_keyed_t *)matcher, message, &examined);
    *depth = examined;
    return receive == NULL ? NULL : mb_queue_remove(matcher, MB_QUEUE_POSTED, &receive->entry);
}

void mb_keyed_prq_cancel(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_keyed_unfile_receive((mb_keyed_t *)matcher, (mb_receive_t *)entry);
    mb_queue_remove(matcher, MB_QUEUE_POSTED, entry);
}
