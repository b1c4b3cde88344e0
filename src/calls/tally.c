#include "calls/tally.h"

#include <stdlib.h>
#include <string.h>

#include "calls/memory.h"

void mb_tally_start(mb_tally_t *tally, const mb_costs_t costs[MB_QUEUE_COUNT], size_t ranks) {
    *tally = (mb_tally_t){.ranks = mb_allocate(ranks, sizeof *tally->ranks),
                          .rank_count = ranks,
                          .site_count = 1,
                          .sites_by_name = mb_insist(mb_map_create())};
    memcpy(tally->costs, costs, sizeof tally->costs);
}

static void release_site(void *site) {
    free(((mb_site_t *)site)->name);
    free(site);
}

void mb_tally_release(mb_tally_t *tally) {
    for (size_t rank = 0; rank < tally->rank_count; rank++) {
        free(tally->ranks[rank].row_ns);
        free(tally->ranks[rank].marked);
    }
    free(tally->ranks);
    free(tally->sites);
    mb_map_release(tally->sites_by_name, release_site);
}

uint32_t mb_tally_number_site(mb_tally_t *tally, const char *name) {
    uint64_t key = mb_key_of_bytes(name, strlen(name));
    mb_site_t *site = mb_map_find(tally->sites_by_name, key);
    if (site == NULL) {
        site = mb_allocate(1, sizeof *site);
        *site = (mb_site_t){mb_insist(strdup(name)), (uint32_t)tally->site_count};
        mb_map_insert(tally->sites_by_name, key, site);
        tally->sites =
            mb_grow(tally->sites, &tally->site_capacity, tally->site_count, sizeof(mb_site_t *));
        tally->sites[tally->site_count++] = site;
    }
    return site->number;
}

static void blame(mb_tally_t *tally, const mb_entry_t *entry, mb_site_role_t role, double ns) {
    if (entry->site != 0) {
        double weight = entry->flags & MB_CALL_SITE_DRAWN ? MB_SITE_SAMPLING_PERIOD : 1;
        tally->sites[entry->site]->time_ns[role] += weight * ns;
    }
}

void mb_tally_add(mb_tally_t *tally, mb_queue_id_t queue, const mb_entry_t *searcher, size_t row,
                  const mb_search_t *search, uint64_t times) {
    mb_rank_tally_t *rank = &tally->ranks[searcher->place->rank];
    rank->searches += times;
    if (search->depth == 0) {
        return;
    }
    const mb_costs_t *costs = &tally->costs[queue];
    int bin = mb_histogram_find_bin(search->depth);
    double ns = (double)times * ((double)search->by_wildcard * costs->by_wildcard[bin] +
                                 (double)(search->depth - search->by_wildcard) * costs->plain[bin]);
    rank->entries[queue] += times * search->depth;
    rank->max_depth = search->depth > rank->max_depth ? search->depth : rank->max_depth;
    rank->time_ns += ns;
    rank->row_ns = mb_grow(rank->row_ns, &rank->row_capacity, row, sizeof *rank->row_ns);
    rank->row_ns[row] += ns;
    if (queue == MB_QUEUE_UNEXPECTED && (searcher->flags & MB_CALL_MISSED)) {
        rank->in_missed_probes_ns += ns;
    }
    if (queue == MB_QUEUE_POSTED && rank->is_between_marks) {
        mb_marked_count_t *count = &rank->marked[rank->marked_count];
        count->entries += search->depth;
        count->max_depth = search->depth > count->max_depth ? search->depth : count->max_depth;
    }
    if (search->passed != NULL && queue == MB_QUEUE_POSTED) {
        blame(tally, search->passed, MB_POSTS_PASSED_RECEIVES, ns);
    } else if (search->passed != NULL) {
        blame(tally, search->passed, MB_SENDS_PASSED_MESSAGES, ns);
        blame(tally, searcher, MB_SEARCHES_MESSAGES, ns);
    }
}

void mb_tally_mark(mb_tally_t *tally, size_t rank, bool begins) {
    mb_rank_tally_t *own = &tally->ranks[rank];
    if (begins) {
        own->marked =
            mb_grow(own->marked, &own->marked_capacity, own->marked_count, sizeof *own->marked);
    } else if (own->is_between_marks) {
        own->marked_count++;
    }
    own->is_between_marks = begins;
}
