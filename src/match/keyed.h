/*
 * What the hashed engines share: for each queue, one table for each kind of receive.
 *
 * A receive is filed once, under its own kind, and a message looks under every kind that holds
 * any. A message is filed under several kinds, and a receive looks under its own alone.
 */
#ifndef MB_MATCH_KEYED_H
#define MB_MATCH_KEYED_H

#include "match/table.h"

/* A kind is a set of these bits. */
enum { MB_KIND_EXACT = 0, MB_KIND_ANY_SOURCE = 1, MB_KIND_ANY_TAG = 2, MB_KINDS = 4 };

/* Walking this many neighbouring entries costs about as much as filing one and looking it up. */
enum { MB_LONGEST_PLAIN_WALK = 8 };

typedef struct {
    mb_matcher_t base;
    mb_table_t tables[MB_QUEUE_COUNT][MB_KINDS];
    uint64_t receives_filed;
    uint64_t wildcards_waiting;
} mb_keyed_t;

typedef struct {
    mb_match_entry_t entry;
    uint64_t sequence; /* from 1, in order of filing */
    mb_link_t ring;
} mb_receive_t;

typedef struct {
    mb_match_entry_t entry;
    uint64_t filed_kinds; /* a bit for each kind; only an engine that files lazily keeps it */
    mb_link_t rings[];    /* by kind, as many as the engine uses */
} mb_message_t;

static inline size_t mb_message_size(unsigned kinds) {
    return sizeof(mb_message_t) + kinds * sizeof(mb_link_t);
}

static inline unsigned mb_kind_of(mb_envelope_t receive) {
    return (receive.source == MB_MATCH_ANY ? MB_KIND_ANY_SOURCE : 0U) |
           (receive.tag == MB_MATCH_ANY ? MB_KIND_ANY_TAG : 0U);
}

/* Whether a receive of that kind could accept the message at all. */
static inline bool mb_kind_reaches(unsigned kind, mb_envelope_t message) {
    return !(kind & MB_KIND_ANY_TAG) || message.tag >= 0;
}

/* The one receive of that kind which accepts the message. */
static inline mb_envelope_t mb_kind_widen(unsigned kind, mb_envelope_t message) {
    return (mb_envelope_t){kind & MB_KIND_ANY_SOURCE ? MB_MATCH_ANY : message.source,
                           kind & MB_KIND_ANY_TAG ? MB_MATCH_ANY : message.tag};
}

static inline mb_table_t *mb_keyed_table_of(mb_keyed_t *keyed, mb_envelope_t receive) {
    return &keyed->tables[MB_QUEUE_POSTED][mb_kind_of(receive)];
}

static inline mb_receive_t *mb_receive_with(mb_link_t *ring) {
    return (mb_receive_t *)(void *)((char *)ring - offsetof(mb_receive_t, ring));
}

static inline mb_receive_t *mb_receive_in(const mb_slot_t *slot) {
    return mb_receive_with(slot->oldest);
}

static inline mb_match_entry_t *mb_message_in(const mb_slot_t *slot, unsigned kind) {
    char *rings = (char *)(slot->oldest - kind);
    return (mb_match_entry_t *)(void *)(rings - offsetof(mb_message_t, rings));
}

/* Needs room in the receive's table. */
static inline void mb_keyed_file_receive(mb_keyed_t *keyed, mb_receive_t *receive) {
    mb_envelope_t envelope = receive->entry.envelope;
    receive->sequence = ++keyed->receives_filed;
    keyed->wildcards_waiting += mb_kind_of(envelope) != MB_KIND_EXACT;
    mb_table_insert(mb_keyed_table_of(keyed, envelope), envelope, &receive->ring);
}

static inline void mb_keyed_unfile_receive(mb_keyed_t *keyed, mb_receive_t *receive) {
    mb_envelope_t envelope = receive->entry.envelope;
    keyed->wildcards_waiting -= mb_kind_of(envelope) != MB_KIND_EXACT;
    mb_table_remove(mb_keyed_table_of(keyed, envelope), envelope, &receive->ring);
}

/* Unfiles and returns the oldest filed receive that accepts the message. Adds to *depth. */
static inline mb_receive_t *mb_keyed_claim_receive(mb_keyed_t *keyed, mb_envelope_t message,
                                                   uint32_t *depth) {
    mb_table_t *tables = keyed->tables[MB_QUEUE_POSTED];
    unsigned best_kind = MB_KIND_EXACT;
    mb_slot_t *best = mb_table_find(&tables[MB_KIND_EXACT], message, depth);
    for (unsigned kind = 1; keyed->wildcards_waiting > 0 && kind < MB_KINDS; kind++) {
        mb_slot_t *slot = mb_kind_reaches(kind, message)
                              ? mb_table_find(&tables[kind], mb_kind_widen(kind, message), depth)
                              : NULL;
        if (slot != NULL &&
            (best == NULL || mb_receive_in(slot)->sequence < mb_receive_in(best)->sequence)) {
            best = slot;
            best_kind = kind;
        }
    }
    if (best == NULL) {
        return NULL;
    }
    mb_receive_t *receive = mb_receive_in(best);
    keyed->wildcards_waiting -= best_kind != MB_KIND_EXACT;
    mb_table_remove_from(&tables[best_kind], best, &receive->ring);
    return receive;
}

/* Needs room in that kind's table. */
static inline void mb_keyed_file_message(mb_keyed_t *keyed, mb_message_t *message, unsigned kind) {
    if (mb_kind_reaches(kind, message->entry.envelope)) {
        mb_table_insert(&keyed->tables[MB_QUEUE_UNEXPECTED][kind],
                        mb_kind_widen(kind, message->entry.envelope), &message->rings[kind]);
    }
}

static inline void mb_keyed_unfile_message(mb_keyed_t *keyed, mb_message_t *message,
                                           unsigned kind) {
    if (mb_kind_reaches(kind, message->entry.envelope)) {
        mb_table_remove(&keyed->tables[MB_QUEUE_UNEXPECTED][kind],
                        mb_kind_widen(kind, message->entry.envelope), &message->rings[kind]);
    }
}

/* The oldest message filed under the receive's kind that it accepts. Adds to *depth. */
static inline mb_match_entry_t *mb_keyed_find_message(mb_keyed_t *keyed, mb_envelope_t receive,
                                                      uint32_t *depth) {
    unsigned kind = mb_kind_of(receive);
    mb_slot_t *slot = mb_table_find(&keyed->tables[MB_QUEUE_UNEXPECTED][kind], receive, depth);
    return slot == NULL ? NULL : mb_message_in(slot, kind);
}

/* Files the message at once under the first `kinds` kinds. */
static inline mb_match_entry_t *
mb_keyed_append_message(mb_matcher_t *matcher, mb_envelope_t message, void *item, unsigned kinds) {
    mb_keyed_t *keyed = (mb_keyed_t *)matcher;
    for (unsigned kind = 0; kind < kinds; kind++) {
        if (!mb_table_reserve(matcher, &keyed->tables[MB_QUEUE_UNEXPECTED][kind], 1)) {
            return NULL;
        }
    }
    mb_match_entry_t *entry = mb_queue_append(matcher, MB_QUEUE_UNEXPECTED, message, item);
    for (unsigned kind = 0; entry != NULL && kind < kinds; kind++) {
        mb_keyed_file_message(keyed, (mb_message_t *)entry, kind);
    }
    return entry;
}

static inline void mb_keyed_remove_message(mb_matcher_t *matcher, mb_match_entry_t *entry,
                                           unsigned kinds) {
    for (unsigned kind = 0; kind < kinds; kind++) {
        mb_keyed_unfile_message((mb_keyed_t *)matcher, (mb_message_t *)entry, kind);
    }
    mb_queue_remove(matcher, MB_QUEUE_UNEXPECTED, entry);
}

/* As mb_matcher_create, for a state that begins with an mb_keyed_t. */
mb_matcher_t *mb_keyed_create(size_t size, size_t posted_entry_size, size_t unexpected_entry_size);
void mb_keyed_destroy(mb_matcher_t *matcher);

/* The posted queue of an engine that files every receive at once. */
mb_match_entry_t *mb_keyed_prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item);
void *mb_keyed_prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth);
void mb_keyed_prq_cancel(mb_matcher_t *matcher, mb_match_entry_t *entry);

#endif
