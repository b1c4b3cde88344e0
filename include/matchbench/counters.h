/*
 * What a probe counts. The probes fill these structures and the harness reads them.
 * Nothing here locks or allocates.
 */
#ifndef MATCHBENCH_COUNTERS_H
#define MATCHBENCH_COUNTERS_H

#include <stdint.h>

/* Bin 0 holds the value 0, bin k holds 2^(k-1) to 2^k - 1, and the last bin has no upper end. */
#define MB_HISTOGRAM_BINS 33

typedef struct {
    uint64_t bins[MB_HISTOGRAM_BINS];
} mb_histogram_t;

static inline int mb_histogram_find_bin(uint64_t value) {
    uint64_t capped = value > UINT32_MAX ? UINT32_MAX : value;
    return 63 - __builtin_clzll(2 * capped + 1);
}

static inline void mb_histogram_add(mb_histogram_t *histogram, uint64_t value) {
    histogram->bins[mb_histogram_find_bin(value)]++;
}

static inline uint64_t mb_histogram_total(const mb_histogram_t *histogram) {
    uint64_t total = 0;
    for (int bin = 0; bin < MB_HISTOGRAM_BINS; bin++) {
        total += histogram->bins[bin];
    }
    return total;
}

static inline uint64_t mb_histogram_lower_edge(int bin) {
    return ((uint64_t)1 << bin) / 2;
}

typedef enum { MB_PROBE_OFF, MB_PROBE_DEPTH, MB_PROBE_TIME } mb_probe_level_t;

typedef enum {
    MB_POSTED_HIT,
    MB_POSTED_MISS,
    MB_UNEXPECTED_HIT,
    MB_UNEXPECTED_MISS,
    MB_OUTCOME_COUNT
} mb_outcome_t;

/* The outcomes as they are spelled in MPI_T variables and in result records. */
#define MB_OUTCOME_NAMES                                                                           \
    { "posted_hit", "posted_miss", "unexpected_hit", "unexpected_miss" }

/* All searches with one outcome. Their number is the total of the depth histogram. */
typedef struct {
    uint64_t items;
    uint64_t max_depth;
    mb_histogram_t depth_histogram;
    uint64_t time_ns;
    mb_histogram_t time_histogram;
} mb_search_counts_t;

typedef struct {
    mb_search_counts_t searches[MB_OUTCOME_COUNT];
    uint64_t out_of_sequence;
    uint64_t in_hardware; /* receives that a network card matched, with no search in software */
} mb_match_counts_t;

/* Who matched the messages that arrived. One addition for each, so it is kept even while timing. */
typedef struct {
    uint64_t by_card;
    uint64_t in_software;
} mb_match_tally_t;

static inline void mb_search_counts_add_depth(mb_search_counts_t *counts, uint32_t depth) {
    counts->items += depth;
    if (depth > counts->max_depth) {
        counts->max_depth = depth;
    }
    mb_histogram_add(&counts->depth_histogram, depth);
}

static inline void mb_search_counts_add_time(mb_search_counts_t *counts, uint64_t time_ns) {
    counts->time_ns += time_ns;
    mb_histogram_add(&counts->time_histogram, time_ns);
}

#endif
