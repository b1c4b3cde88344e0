/*
 * A list that indexes only what a search has had to walk past.
 *
 * Each queue is a filed part, which holds its oldest entries, and then a plain list. A search asks
 * the tables and then walks the list. If that walk was long, it files the entries that it passed,
 * so no entry is on a long walk twice and a search takes constant time, amortised. Traffic that
 * matches in order never files anything.
 *
 * The unexpected queue has a filed part for each kind of receive, so a message is filed only under
 * the kinds that the program really uses.
 */
#include "match/engines.h"
#include "match/keyed.h"

#define RARE __attribute__((noinline))

typedef struct {
    mb_keyed_t keyed;
    /* The newest filed entry, or the queue's sentinel. */
    mb_link_t *last_filed_receive;
    mb_link_t *last_filed_message[MB_KINDS];
} auto_t;

static mb_link_t *sentinel_of(auto_t *self, mb_queue_id_t id) {
    return &self->keyed.base.queues[id].order;
}

static mb_matcher_t *create(const mb_match_config_t *config) {
    (void)config;
    auto_t *self =
        (auto_t *)mb_keyed_create(sizeof(auto_t), sizeof(mb_receive_t), mb_message_size(MB_KINDS));
    if (self != NULL) {
        self->last_filed_receive = sentinel_of(self, MB_QUEUE_POSTED);
        for (int kind = 0; kind < MB_KINDS; kind++) {
            self->last_filed_message[kind] = sentinel_of(self, MB_QUEUE_UNEXPECTED);
        }
    }
    return (mb_matcher_t *)self;
}

static mb_match_entry_t *prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item) {
    mb_match_entry_t *entry = mb_queue_append(matcher, MB_QUEUE_POSTED, receive, item);
    if (entry != NULL) {
        ((mb_receive_t *)entry)->sequence = 0;
    }
    return entry;
}

/* Without memory for the tables the rest stays a list, which is slower but still right. */
static RARE void file_receives(auto_t *self, uint32_t count) {
    mb_keyed_t *keyed = &self->keyed;
    for (; count > 0; count--) {
        mb_receive_t *receive = (mb_receive_t *)self->last_filed_receive->next;
        if (!mb_table_reserve(&keyed->base, mb_keyed_table_of(keyed, receive->entry.envelope), 1)) {
            return;
        }
        mb_keyed_file_receive(keyed, receive);
        self->last_filed_receive = &receive->entry.order;
    }
}

static void *remove_receive(auto_t *self, mb_match_entry_t *entry) {
    if (self->last_filed_receive == &entry->order) {
        self->last_filed_receive = entry->order.prev;
    }
    return mb_queue_remove(&self->keyed.base, MB_QUEUE_POSTED, entry);
}

static RARE void *search_receives(auto_t *self, mb_envelope_t message, uint32_t *depth) {
    uint32_t compared = 0;
    uint32_t walked = 0;
    mb_match_entry_t *found =
        (mb_match_entry_t *)mb_keyed_claim_receive(&self->keyed, message, &compared);
    if (found == NULL) {
        found = mb_queue_scan(&self->keyed.base, MB_QUEUE_POSTED, self->last_filed_receive->next,
                              message, &walked);
    }
    if (walked > MB_LONGEST_PLAIN_WALK) {
        file_receives(self, walked - (found != NULL));
    }
    *depth = compared + walked;
    return found == NULL ? NULL : remove_receive(self, found);
}

static void *prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    const mb_link_t *sentinel = sentinel_of((auto_t *)matcher, MB_QUEUE_POSTED);
    mb_receive_t *head = (mb_receive_t *)sentinel->next;
    if (sentinel->next == sentinel) {
        *depth = 0;
        return NULL;
    }
    if (head->sequence == 0 && mb_match_accepts(head->entry.envelope, message)) {
        *depth = 1;
        return mb_queue_remove(matcher, MB_QUEUE_POSTED, &head->entry);
    }
    return search_receives((auto_t *)matcher, message, depth);
}

static void prq_cancel(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    if (((mb_receive_t *)entry)->sequence != 0) {
        mb_keyed_unfile_receive((mb_keyed_t *)matcher, (mb_receive_t *)entry);
    }
    remove_receive((auto_t *)matcher, entry);
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    mb_match_entry_t *entry = mb_queue_append(matcher, MB_QUEUE_UNEXPECTED, message, item);
    if (entry != NULL) {
        ((mb_message_t *)entry)->filed_kinds = 0;
    }
    return entry;
}

static RARE void file_messages(auto_t *self, unsigned kind, uint32_t count) {
    mb_keyed_t *keyed = &self->keyed;
    for (; count > 0; count--) {
        mb_message_t *message = (mb_message_t *)self->last_filed_message[kind]->next;
        if (!mb_table_reserve(&keyed->base, &keyed->tables[MB_QUEUE_UNEXPECTED][kind], 1)) {
            return;
        }
        mb_keyed_file_message(keyed, message, kind);
        message->filed_kinds |= 1U << kind;
        self->last_filed_message[kind] = &message->entry.order;
    }
}

static RARE mb_match_entry_t *search_messages(auto_t *self, mb_envelope_t receive,
                                              uint32_t *depth) {
    unsigned kind = mb_kind_of(receive);
    uint32_t compared = 0;
    uint32_t walked = 0;
    mb_match_entry_t *found = mb_keyed_find_message(&self->keyed, receive, &compared);
    if (found == NULL) {
        found = mb_queue_scan(&self->keyed.base, MB_QUEUE_UNEXPECTED,
                              self->last_filed_message[kind]->next, receive, &walked);
    }
    if (walked > MB_LONGEST_PLAIN_WALK) {
        file_messages(self, kind, walked - (found != NULL));
    }
    *depth = compared + walked;
    return found;
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    const mb_link_t *sentinel = sentinel_of((auto_t *)matcher, MB_QUEUE_UNEXPECTED);
    mb_message_t *head = (mb_message_t *)sentinel->next;
    if (sentinel->next == sentinel) {
        *depth = 0;
        return NULL;
    }
    if (head->filed_kinds == 0 && mb_match_accepts(receive, head->entry.envelope)) {
        *depth = 1;
        return &head->entry;
    }
    return search_messages((auto_t *)matcher, receive, depth);
}

static RARE void unfile_message(auto_t *self, mb_message_t *message) {
    for (uint64_t kinds = message->filed_kinds; kinds != 0; kinds &= kinds - 1) {
        unsigned kind = (unsigned)__builtin_ctzll(kinds);
        mb_keyed_unfile_message(&self->keyed, message, kind);
        if (self->last_filed_message[kind] == &message->entry.order) {
            self->last_filed_message[kind] = message->entry.order.prev;
        }
    }
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    if (((mb_message_t *)entry)->filed_kinds != 0) {
        unfile_message((auto_t *)matcher, (mb_message_t *)entry);
    }
    mb_queue_remove(matcher, MB_QUEUE_UNEXPECTED, entry);
}

const mb_match_engine_t mb_match_auto = {
    .name = "auto",
    .create = create,
    .destroy = mb_keyed_destroy,
    .prq_append = prq_append,
    .prq_take = prq_take,
    .prq_cancel = prq_cancel,
    .umq_append = umq_append,
    .umq_find = umq_find,
    .umq_remove = umq_remove,
    .foreach = mb_matcher_foreach,
};
