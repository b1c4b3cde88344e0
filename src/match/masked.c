#include "match/masked.h"

#include "match/keyed.h"

typedef struct {
    uint64_t mask;
    mb_table_t table;      /* by the bits of a tag that the mask keeps */
    mb_link_t *last_filed; /* of messages: the newest in this table, or the queue's sentinel */
} kind_t;

typedef struct {
    mb_matcher_t base;
    unsigned kind_counts[MB_QUEUE_COUNT];
    kind_t kinds[MB_QUEUE_COUNT][MB_MOST_MASKS];
} masked_t;

/* The tables and entries hold any 64 bits, as the two halves of an envelope. */
static mb_envelope_t to_envelope(uint64_t bits) {
    return (mb_envelope_t){(int32_t)(uint32_t)bits, (int32_t)(uint32_t)(bits >> 32)};
}

static mb_envelope_t find_key(const kind_t *kind, const mb_message_t *message) {
    return to_envelope(mb_table_key(message->entry.envelope) & kind->mask);
}

mb_matcher_t *mb_masked_create(void) {
    return mb_matcher_create(sizeof(masked_t), sizeof(mb_receive_t),
                             mb_message_size(MB_MOST_MASKS));
}

void mb_masked_destroy(mb_matcher_t *matcher) {
    masked_t *self = (masked_t *)matcher;
    for (int queue = 0; queue < MB_QUEUE_COUNT; queue++) {
        for (unsigned i = 0; i < self->kind_counts[queue]; i++) {
            mb_table_release(matcher, &self->kinds[queue][i].table);
        }
    }
    mb_matcher_destroy(matcher);
}

void mb_masked_foreach(mb_matcher_t *matcher, mb_queue_id_t queue, mb_match_visitor_t visit,
                       void *context) {
    mb_matcher_foreach(matcher, queue, visit, context);
}

/* NULL for a mask that has no table. */
static kind_t *find_kind(masked_t *self, mb_queue_id_t queue, uint64_t mask) {
    for (unsigned i = 0; i < self->kind_counts[queue]; i++) {
        if (self->kinds[queue][i].mask == mask) {
            return &self->kinds[queue][i];
        }
    }
    return NULL;
}

/* NULL where there is no room for another. */
static kind_t *find_or_add_kind(masked_t *self, mb_queue_id_t queue, uint64_t mask) {
    kind_t *kind = find_kind(self, queue, mask);
    if (kind == NULL && self->kind_counts[queue] < MB_MOST_MASKS) {
        kind = &self->kinds[queue][self->kind_counts[queue]++];
        *kind = (kind_t){.mask = mask, .last_filed = &self->base.queues[queue].order};
    }
    return kind;
}

bool mb_masked_add_receive(mb_matcher_t *matcher, uint64_t tag, uint64_t mask, uint64_t sequence,
                           void *item) {
    kind_t *kind = find_or_add_kind((masked_t *)matcher, MB_QUEUE_POSTED, mask);
    if (kind == NULL || !mb_table_reserve(matcher, &kind->table, 1)) {
        return false;
    }
    mb_envelope_t key = to_envelope(tag & mask);
    mb_receive_t *receive = (mb_receive_t *)mb_queue_append(matcher, MB_QUEUE_POSTED, key, item);
    if (receive != NULL) {
        receive->sequence = sequence;
        mb_table_insert(&kind->table, key, &receive->ring);
    }
    return receive != NULL;
}

void *mb_masked_take_receive(mb_matcher_t *matcher, uint64_t tag, uint32_t *depth) {
    masked_t *self = (masked_t *)matcher;
    mb_table_t *best_table = NULL;
    mb_slot_t *best = NULL;
    *depth = 0;
    for (unsigned i = 0; i < self->kind_counts[MB_QUEUE_POSTED]; i++) {
        kind_t *kind = &self->kinds[MB_QUEUE_POSTED][i];
        mb_slot_t *slot = mb_table_find(&kind->table, to_envelope(tag & kind->mask), depth);
        if (slot != NULL &&
            (best == NULL || mb_receive_in(slot)->sequence < mb_receive_in(best)->sequence)) {
            best = slot;
            best_table = &kind->table;
        }
    }
    if (best == NULL) {
        return NULL;
    }
    mb_receive_t *receive = mb_receive_in(best);
    mb_table_remove_from(best_table, best, &receive->ring);
    return mb_queue_remove(matcher, MB_QUEUE_POSTED, &receive->entry);
}

bool mb_masked_cancel_receive(mb_matcher_t *matcher, uint64_t tag, uint64_t mask,
                              const void *item) {
    uint32_t unused = 0;
    kind_t *kind = find_kind((masked_t *)matcher, MB_QUEUE_POSTED, mask);
    mb_slot_t *slot = kind ? mb_table_find(&kind->table, to_envelope(tag & mask), &unused) : NULL;
    if (slot == NULL) {
        return false;
    }
    mb_link_t *ring = slot->oldest;
    do {
        mb_receive_t *receive = mb_receive_with(ring);
        if (receive->entry.item == item) {
            mb_table_remove_from(&kind->table, slot, ring);
            mb_queue_remove(matcher, MB_QUEUE_POSTED, &receive->entry);
            return true;
        }
        ring = ring->next;
    } while (ring != slot->oldest);
    return false;
}

bool mb_masked_add_message(mb_matcher_t *matcher, uint64_t tag, void *item) {
    mb_match_entry_t *entry = mb_queue_append(matcher, MB_QUEUE_UNEXPECTED, to_envelope(tag), item);
    if (entry != NULL) {
        ((mb_message_t *)entry)->filed_kinds = 0;
    }
    return entry != NULL;
}

static unsigned number_kind(const masked_t *self, const kind_t *kind) {
    return (unsigned)(kind - self->kinds[MB_QUEUE_UNEXPECTED]);
}

/* Without memory for the table the rest stays a list, which is slower but still right. */
static void file_messages(masked_t *self, kind_t *kind, uint32_t count) {
    unsigned number = number_kind(self, kind);
    for (; count > 0 && mb_table_reserve(&self->base, &kind->table, 1); count--) {
        mb_message_t *message = (mb_message_t *)kind->last_filed->next;
        mb_table_insert(&kind->table, find_key(kind, message), &message->rings[number]);
        message->filed_kinds |= 1U << number;
        kind->last_filed = &message->entry.order;
    }
}

mb_match_entry_t *mb_masked_find_message(mb_matcher_t *matcher, uint64_t tag, uint64_t mask,
                                         uint32_t *depth) {
    masked_t *self = (masked_t *)matcher;
    mb_link_t *end = &matcher->queues[MB_QUEUE_UNEXPECTED].order;
    kind_t *kind = find_or_add_kind(self, MB_QUEUE_UNEXPECTED, mask);
    *depth = 0;
    mb_slot_t *slot = kind ? mb_table_find(&kind->table, to_envelope(tag & mask), depth) : NULL;
    if (slot != NULL) {
        return mb_message_in(slot, number_kind(self, kind));
    }
    uint32_t passed = 0;
    mb_link_t *link = (kind ? kind->last_filed : end)->next;
    while (link != end && ((mb_table_key(((mb_match_entry_t *)link)->envelope) ^ tag) & mask)) {
        link = link->next;
        passed++;
    }
    if (kind != NULL && passed >= MB_LONGEST_PLAIN_WALK) {
        file_messages(self, kind, passed);
    }
    *depth += passed + (link != end);
    return link == end ? NULL : (mb_match_entry_t *)link;
}

void mb_masked_remove_message(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    mb_message_t *message = (mb_message_t *)entry;
    for (uint64_t kinds = message->filed_kinds; kinds != 0; kinds &= kinds - 1) {
        unsigned number = (unsigned)__builtin_ctzll(kinds);
        kind_t *kind = &((masked_t *)matcher)->kinds[MB_QUEUE_UNEXPECTED][number];
        mb_table_remove(&kind->table, find_key(kind, message), &message->rings[number]);
        if (kind->last_filed == &entry->order) {
            kind->last_filed = entry->order.prev;
        }
    }
    mb_queue_remove(matcher, MB_QUEUE_UNEXPECTED, entry);
}
