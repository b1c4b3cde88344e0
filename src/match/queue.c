#include "match/queue.h"

#include <stdlib.h>

enum { FIRST_SLAB_ENTRIES = 32, LARGEST_SLAB_ENTRIES = 1024 };

/* An empty queue keeps room for this many, so that bursts of the usual size never allocate. */
enum { MOST_ENTRIES_KEPT = 16384 };

struct mb_slab {
    mb_slab_t *next;
    size_t entries;
    max_align_t storage[];
};

mb_matcher_t *mb_matcher_create(size_t size, size_t posted_entry_size,
                                size_t unexpected_entry_size) {
    mb_matcher_t *matcher = calloc(1, size);
    if (matcher == NULL) {
        return NULL;
    }
    matcher->bytes = size;
    matcher->queues[MB_QUEUE_POSTED].entry_size = posted_entry_size;
    matcher->queues[MB_QUEUE_UNEXPECTED].entry_size = unexpected_entry_size;
    for (int id = 0; id < MB_QUEUE_COUNT; id++) {
        mb_link_init(&matcher->queues[id].order);
    }
    return matcher;
}

static void free_slabs(mb_matcher_t *matcher, const mb_queue_t *queue, mb_slab_t *slab) {
    while (slab != NULL) {
        mb_slab_t *next = slab->next;
        matcher->bytes -= sizeof(mb_slab_t) + slab->entries * queue->entry_size;
        free(slab);
        slab = next;
    }
}

void mb_matcher_destroy(mb_matcher_t *matcher) {
    for (int id = 0; id < MB_QUEUE_COUNT; id++) {
        free_slabs(matcher, &matcher->queues[id], matcher->queues[id].first_slab);
    }
    free(matcher);
}

void mb_matcher_foreach(mb_matcher_t *matcher, mb_queue_id_t queue, mb_match_visitor_t visit,
                        void *context) {
    const mb_link_t *end = &matcher->queues[queue].order;
    mb_link_t *link = end->next;
    while (link != end) {
        mb_link_t *next = link->next;
        visit((mb_match_entry_t *)link, context);
        link = next;
    }
}

size_t mb_match_count_bytes(const mb_matcher_t *matcher) {
    return matcher->bytes;
}

static void enter_slab(mb_queue_t *queue, mb_slab_t *slab) {
    queue->current_slab = slab;
    queue->fresh = (char *)slab->storage;
    queue->fresh_end = queue->fresh + slab->entries * queue->entry_size;
}

bool mb_queue_next_slab(mb_matcher_t *matcher, mb_queue_t *queue) {
    mb_slab_t *current = queue->current_slab;
    mb_slab_t **place = current == NULL ? &queue->first_slab : &current->next;
    if (*place == NULL) {
        size_t entries = current == NULL ? FIRST_SLAB_ENTRIES : 2 * current->entries;
        if (entries > LARGEST_SLAB_ENTRIES) {
            entries = LARGEST_SLAB_ENTRIES;
        }
        size_t size = sizeof(mb_slab_t) + entries * queue->entry_size;
        mb_slab_t *slab = malloc(size);
        if (slab == NULL) {
            return false;
        }
        slab->next = NULL;
        slab->entries = entries;
        matcher->bytes += size;
        *place = slab;
    }
    enter_slab(queue, *place);
    return true;
}

/* Matching out of order scatters the free list. An empty queue can start again in address order. */
void mb_queue_rewind(mb_matcher_t *matcher, mb_queue_id_t id) {
    mb_queue_t *queue = &matcher->queues[id];
    mb_slab_t *last_kept = queue->first_slab;
    for (size_t kept = last_kept->entries; last_kept->next != NULL && kept < MOST_ENTRIES_KEPT;
         kept += last_kept->entries) {
        last_kept = last_kept->next;
    }
    if (last_kept->next != NULL) {
        free_slabs(matcher, queue, last_kept->next);
        last_kept->next = NULL;
        if (matcher->release_index != NULL) {
            matcher->release_index(matcher, id);
        }
    }
    queue->unused = NULL;
    enter_slab(queue, queue->first_slab);
}
