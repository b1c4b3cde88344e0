/*
 * Each entry lies in the list that its structure gives it. Two structures keep wildcards apart:
 *
 * - With a list for each peer, as in Open MPI's ob1, receives for any source have one more list,
 *   which every arrival also walks. Such a receive tries the peers in turn, starting after the one
 *   where the last was found.
 * - With a hash, as in UCX, all wildcard receives share one list, which every arrival also walks.
 *   Such a receive walks a list of all unexpected messages.
 */
#include "calls/queues.h"

#include <stdlib.h>
#include <string.h>

#include "calls/memory.h"
#include "calls/ranked_list.h"

enum { OWN_LIST = 1, WILDCARD_LIST };

typedef struct peer_list {
    mb_ranked_list_t entries;
    int32_t source; /* these two only for a peer's unexpected messages */
    uint32_t part;
    struct peer_list *next_spare;
} list_t;

struct mb_queues {
    mb_model_t model;
    mb_map_t *lists[MB_QUEUE_COUNT]; /* those that are not empty */
    list_t *spares;
    uint64_t sequence;
    mb_random_t random;
};

mb_queues_t *mb_queues_create(const mb_model_t *model) {
    mb_queues_t *queues = mb_allocate(1, sizeof *queues);
    queues->model = *model;
    for (int queue = 0; queue < MB_QUEUE_COUNT; queue++) {
        queues->lists[queue] = mb_insist(mb_map_create());
    }
    return queues;
}

static void release_list(void *list) {
    mb_ranked_release(&((list_t *)list)->entries);
    free(list);
}

void mb_queues_destroy(mb_queues_t *queues) {
    for (int queue = 0; queue < MB_QUEUE_COUNT; queue++) {
        mb_map_release(queues->lists[queue], release_list);
    }
    while (queues->spares != NULL) {
        list_t *spare = queues->spares;
        queues->spares = spare->next_spare;
        release_list(spare);
    }
    free(queues);
}

static uint32_t find_part(const mb_queues_t *queues, const mb_entry_t *entry) {
    return queues->model.change == MB_SPLIT ? (uint32_t)entry->envelope.tag % MB_SPLIT_PARTS : 0;
}

static uint64_t find_communicator(const mb_queues_t *queues, const mb_entry_t *entry) {
    return entry->place->key + find_part(queues, entry);
}

/* Whether this structure cannot give the receive a list of its own. */
static bool is_wild(const mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *entry) {
    int flags = queues->model.change == MB_NO_WILDCARD ? 0 : entry->flags;
    bool any_source = (flags & MB_CALL_ANY_SOURCE) || entry->envelope.source == MB_MATCH_ANY;
    bool any_tag = (flags & MB_CALL_ANY_TAG) || entry->envelope.tag == MB_MATCH_ANY;
    const mb_queue_model_t *model = &queues->model.queues[queue];
    if (model->structure == MB_HASHED) {
        return model->passes_wildcards && (any_source || any_tag);
    }
    return model->structure == MB_PER_PEER_LIST && any_source;
}

static uint64_t name_bucket(const mb_queues_t *queues, uint32_t stride, const mb_entry_t *entry) {
    uint64_t peer = mb_key_with(find_communicator(queues, entry), (uint32_t)entry->envelope.source);
    uint64_t tag = (uint32_t)entry->envelope.tag;
    if (stride == 0) {
        return mb_key_with(peer, tag);
    }
    uint64_t bucket = peer % stride + (queues->model.change == MB_RETAG ? mb_mix64(tag) >> 1 : tag);
    return mb_key_with(entry->place->rank, bucket % stride);
}

static uint64_t name_own_list(const mb_queues_t *queues, mb_queue_id_t queue,
                              const mb_entry_t *entry) {
    const mb_queue_model_t *model = &queues->model.queues[queue];
    uint64_t key = entry->place->rank;
    if (model->structure == MB_PER_COMMUNICATOR_LIST) {
        key = find_communicator(queues, entry);
    } else if (model->structure == MB_PER_PEER_LIST) {
        key = mb_key_with(find_communicator(queues, entry), (uint32_t)entry->envelope.source);
    } else if (model->structure == MB_HASHED) {
        key = name_bucket(queues, model->stride, entry);
    }
    return mb_key_with(key, OWN_LIST);
}

static uint64_t name_wildcard_list(const mb_queues_t *queues, mb_queue_id_t queue,
                                   const mb_entry_t *entry) {
    bool is_hashed = queues->model.queues[queue].structure == MB_HASHED;
    return mb_key_with(is_hashed ? entry->place->rank : find_communicator(queues, entry),
                       WILDCARD_LIST);
}

/* Gives how many lists hold the entry. */
static int name_lists(const mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *entry,
                      uint64_t keys[2]) {
    const mb_queue_model_t *model = &queues->model.queues[queue];
    if (model->structure == MB_INDEXED) {
        return 0;
    }
    if (queue == MB_QUEUE_POSTED && is_wild(queues, queue, entry)) {
        keys[0] = name_wildcard_list(queues, queue, entry);
        return 1;
    }
    keys[0] = name_own_list(queues, queue, entry);
    if (queue == MB_QUEUE_UNEXPECTED && model->structure == MB_HASHED && model->passes_wildcards) {
        keys[1] = name_wildcard_list(queues, queue, entry);
        return 2;
    }
    return 1;
}

static bool keeps_peers(const mb_queues_t *queues, mb_queue_id_t queue) {
    return queue == MB_QUEUE_UNEXPECTED &&
           queues->model.queues[queue].structure == MB_PER_PEER_LIST;
}

static size_t count_peers_up_to(const mb_place_t *place, int32_t source) {
    size_t low = 0, high = place->peer_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (place->peers[middle]->source <= source) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void add_peer(mb_place_t *place, list_t *list) {
    size_t at = count_peers_up_to(place, list->source);
    place->peers =
        mb_grow(place->peers, &place->peer_capacity, place->peer_count, sizeof(list_t *));
    memmove(place->peers + at + 1, place->peers + at, (place->peer_count - at) * sizeof(list_t *));
    place->peers[at] = list;
    place->peer_count++;
}

static void remove_peer(mb_place_t *place, const list_t *list) {
    size_t at = count_peers_up_to(place, list->source) - 1;
    while (place->peers[at] != list) {
        at--;
    }
    place->peer_count--;
    memmove(place->peers + at, place->peers + at + 1, (place->peer_count - at) * sizeof(list_t *));
}

void mb_queues_add(mb_queues_t *queues, mb_queue_id_t queue, mb_entry_t *entry) {
    uint64_t keys[2];
    entry->sequence = queues->sequence++;
    for (int i = name_lists(queues, queue, entry, keys); i-- > 0;) {
        list_t *list = mb_map_find(queues->lists[queue], keys[i]);
        if (list == NULL) {
            list = queues->spares != NULL ? queues->spares : mb_allocate(1, sizeof *list);
            queues->spares = list->next_spare;
            list->source = entry->envelope.source;
            list->part = find_part(queues, entry);
            mb_map_insert(queues->lists[queue], keys[i], list);
            if (keeps_peers(queues, queue)) {
                add_peer(entry->place, list);
            }
        }
        mb_ranked_append(&list->entries, entry->sequence, entry);
    }
}

void mb_queues_remove(mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *entry) {
    uint64_t keys[2];
    for (int i = name_lists(queues, queue, entry, keys); i-- > 0;) {
        list_t *list = mb_map_find(queues->lists[queue], keys[i]);
        mb_ranked_remove(&list->entries, entry->sequence);
        if (list->entries.length == 0) {
            mb_map_take(queues->lists[queue], keys[i]);
            if (keeps_peers(queues, queue)) {
                remove_peer(entry->place, list);
            }
            list->next_spare = queues->spares;
            queues->spares = list;
        }
    }
}

/* Adds the entries of one list that are older than `end`, and gives their number. */
static uint64_t pass(mb_queues_t *queues, const list_t *list, uint64_t end, mb_search_t *search) {
    uint64_t count = list == NULL ? 0 : mb_ranked_count_before(&list->entries, end);
    if (count > 0) {
        search->depth += count;
        /* Every entry that has been passed so far stays as likely as any other to be the one. */
        uint64_t drawn = mb_random_next(&queues->random) % search->depth;
        if (drawn < count) {
            search->passed = mb_ranked_find(&list->entries, drawn);
        }
    }
    return count;
}

static void pass_peers(mb_queues_t *queues, const mb_entry_t *searcher, const mb_entry_t *found,
                       mb_search_t *search) {
    mb_place_t *place = searcher->place;
    size_t first = count_peers_up_to(place, place->last_found_source);
    for (size_t i = 0; i < place->peer_count; i++) {
        const list_t *list = place->peers[(first + i) % place->peer_count];
        if (list->part != find_part(queues, searcher)) {
            continue;
        }
        if (found != NULL && list->source == found->envelope.source) {
            pass(queues, list, found->sequence, search);
            place->last_found_source = list->source;
            return;
        }
        pass(queues, list, UINT64_MAX, search);
    }
}

mb_search_t mb_queues_search(mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *searcher,
                             const mb_entry_t *found) {
    mb_structure_t structure = queues->model.queues[queue].structure;
    mb_map_t *lists = queues->lists[queue];
    uint64_t end = found == NULL ? UINT64_MAX : found->sequence;
    bool takes_any = queue == MB_QUEUE_UNEXPECTED && is_wild(queues, queue, searcher);
    bool passes_wildcards =
        queue == MB_QUEUE_POSTED && (structure == MB_PER_PEER_LIST || structure == MB_HASHED);
    mb_search_t search = {0};
    if (takes_any && structure == MB_PER_PEER_LIST) {
        pass_peers(queues, searcher, found, &search);
        search.by_wildcard = search.depth;
    } else if (takes_any || passes_wildcards) {
        const list_t *list = mb_map_find(lists, name_wildcard_list(queues, queue, searcher));
        search.by_wildcard = pass(queues, list, end, &search);
    }
    if (!takes_any && structure != MB_INDEXED) {
        pass(queues, mb_map_find(lists, name_own_list(queues, queue, searcher)), end, &search);
    }
    search.depth += found != NULL;
    return search;
}
