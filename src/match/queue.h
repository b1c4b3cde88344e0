/* What every engine starts from: two queues that keep pooled entries in order of arrival. */
#ifndef MB_MATCH_QUEUE_H
#define MB_MATCH_QUEUE_H

#include "match/link.h"

typedef struct mb_slab mb_slab_t;

typedef struct {
    mb_link_t order;   /* sentinel */
    mb_link_t *unused; /* released entries, chained through next */
    char *fresh;       /* the part of the current slab that has not been handed out */
    char *fresh_end;
    mb_slab_t *first_slab;
    mb_slab_t *current_slab;
    size_t entry_size;
} mb_queue_t;

/* The first member of every engine's own state. */
struct mb_matcher {
    mb_queue_t queues[MB_QUEUE_COUNT];
    size_t bytes; /* held on the heap; whatever allocates for this matcher adds to it */
    /* Frees what the engine holds for a queue that has emptied after a great burst. May be NULL. */
    void (*release_index)(mb_matcher_t *matcher, mb_queue_id_t id);
};

/* Returns `size` zeroed bytes that begin with an initialised matcher. */
mb_matcher_t *mb_matcher_create(size_t size, size_t posted_entry_size,
                                size_t unexpected_entry_size);
void mb_matcher_destroy(mb_matcher_t *matcher);
void mb_matcher_foreach(mb_matcher_t *matcher, mb_queue_id_t queue, mb_match_visitor_t visit,
                        void *context);

bool mb_queue_next_slab(mb_matcher_t *matcher, mb_queue_t *queue);
void mb_queue_rewind(mb_matcher_t *matcher, mb_queue_id_t id);

static inline mb_match_entry_t *mb_queue_append(mb_matcher_t *matcher, mb_queue_id_t id,
                                                mb_envelope_t envelope, void *item) {
    mb_queue_t *queue = &matcher->queues[id];
    mb_match_entry_t *entry = (mb_match_entry_t *)queue->unused;
    if (entry != NULL) {
        queue->unused = entry->order.next;
    } else {
        if (queue->fresh == queue->fresh_end && !mb_queue_next_slab(matcher, queue)) {
            return NULL;
        }
        entry = (mb_match_entry_t *)(void *)queue->fresh;
        queue->fresh += queue->entry_size;
    }
    entry->envelope = envelope;
    entry->item = item;
    mb_link_insert_before(&queue->order, &entry->order);
    return entry;
}

/* Returns the entry's item. */
static inline void *mb_queue_remove(mb_matcher_t *matcher, mb_queue_id_t id,
                                    mb_match_entry_t *entry) {
    mb_queue_t *queue = &matcher->queues[id];
    void *item = entry->item;
    mb_link_remove(&entry->order);
    entry->order.next = queue->unused;
    queue->unused = &entry->order;
    if (queue->current_slab != queue->first_slab && queue->order.next == &queue->order) {
        mb_queue_rewind(matcher, id);
    }
    return item;
}

/*
 * Walks a queue from `first` to its end and adds the entries examined to *depth. The key is a
 * message for the posted queue and a receive for the unexpected one.
 */
static inline mb_match_entry_t *mb_queue_scan(mb_matcher_t *matcher, mb_queue_id_t id,
                                              mb_link_t *first, mb_envelope_t key,
                                              uint32_t *depth) {
    const mb_link_t *end = &matcher->queues[id].order;
    mb_match_entry_t *found = NULL;
    uint32_t examined = 0;
    for (mb_link_t *link = first; link != end; link = link->next) {
        mb_match_entry_t *entry = (mb_match_entry_t *)link;
        examined++;
        if (id == MB_QUEUE_POSTED ? mb_match_accepts(entry->envelope, key)
                                  : mb_match_accepts(key, entry->envelope)) {
            found = entry;
            break;
        }
    }
    *depth += examined;
    return found;
}

static inline mb_match_entry_t *mb_queue_scan_all(mb_matcher_t *matcher, mb_queue_id_t id,
                                                  mb_envelope_t key, uint32_t *depth) {
    *depth = 0;
    return mb_queue_scan(matcher, id, matcher->queues[id].order.next, key, depth);
}

#endif
