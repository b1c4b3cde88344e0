/* What the searches of a replay come to: entries, time, and the call sites that are to blame. */
#ifndef MB_CALLS_TALLY_H
#define MB_CALLS_TALLY_H

#include "calls/queues.h"
#include "matchbench/counters.h"

/* Nanoseconds for each entry, by the histogram bin of a search's depth. */
typedef struct {
    double plain[MB_HISTOGRAM_BINS], by_wildcard[MB_HISTOGRAM_BINS];
} mb_costs_t;

/* The posted queue between a benchmark's marks. */
typedef struct {
    uint64_t entries, max_depth;
} mb_marked_count_t;

typedef struct {
    uint64_t searches, entries[MB_QUEUE_COUNT], max_depth;
    double time_ns, in_missed_probes_ns;
    double *row_ns; /* by the communicator's row */
    size_t row_capacity;
    mb_marked_count_t *marked;
    size_t marked_count, marked_capacity;
    bool is_between_marks;
} mb_rank_tally_t;

typedef enum {
    MB_POSTS_PASSED_RECEIVES,
    MB_SENDS_PASSED_MESSAGES,
    MB_SEARCHES_MESSAGES,
    MB_SITE_ROLES
} mb_site_role_t;

#define MB_SITE_ROLE_NAMES                                                                         \
    { "posts", "sends", "searches" }

typedef struct {
    char *name;
    uint32_t number;
    double time_ns[MB_SITE_ROLES];
} mb_site_t;

typedef struct {
    mb_costs_t costs[MB_QUEUE_COUNT];
    mb_rank_tally_t *ranks;
    size_t rank_count;
    mb_site_t **sites; /* of all ranks; the first is NULL, for an unknown site */
    size_t site_count, site_capacity;
    mb_map_t *sites_by_name;
    uint64_t messages;
    uint64_t never_received; /* messages */
    uint64_t found_too_soon; /* by a probe, before the aligned clocks say that they were sent */
} mb_tally_t;

void mb_tally_start(mb_tally_t *tally, const mb_costs_t costs[MB_QUEUE_COUNT], size_t ranks);
void mb_tally_release(mb_tally_t *tally);

/* The same name has the same number on every rank. */
uint32_t mb_tally_number_site(mb_tally_t *tally, const char *name);

/* `times` is more than 1 only for probes that missed. */
void mb_tally_add(mb_tally_t *tally, mb_queue_id_t queue, const mb_entry_t *searcher, size_t row,
                  const mb_search_t *search, uint64_t times);
void mb_tally_mark(mb_tally_t *tally, size_t rank, bool begins);

#endif
