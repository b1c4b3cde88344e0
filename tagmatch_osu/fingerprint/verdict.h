/*
 * From timings to a structure. Nothing here calls MPI.
 *
 * Noise only ever adds time. So one quick timing behind a long queue proves that a search does not
 * pass those entries, while only a time that grows with the queue shows that it does. Anything
 * else is unknown.
 */
#ifndef MB_FINGERPRINT_VERDICT_H
#define MB_FINGERPRINT_VERDICT_H

#include <stdbool.h>
#include <stdint.h>

/* The queue doubles from the first depth, so the last is 65,536. */
enum { MB_FIRST_DEPTH = 64, MB_DEPTHS = 11, MB_LAST_DEPTH = MB_FIRST_DEPTH << (MB_DEPTHS - 1) };

/* The entries that wait ahead of the timed message, and never match it. */
typedef enum {
    MB_OTHER_TAGS,
    MB_COLLIDING_TAGS,
    MB_OTHER_SOURCES,
    MB_OTHER_COMMUNICATORS,
    MB_WILDCARDS, /* posted: MPI_ANY_SOURCE receives; unexpected: such a receive does the search */
    MB_ENTRY_KINDS
} mb_entry_kind_t;

typedef enum { MB_PASSING_UNKNOWN, MB_SKIPPED, MB_PASSED } mb_passing_t;

typedef struct {
    double ns;      /* for each message, in the quickest batch; 0 where it was not timed */
    bool is_steady; /* other batches were nearly as quick */
} mb_timing_t;

typedef struct {
    mb_timing_t empty;
    mb_timing_t behind[MB_DEPTHS];
} mb_curve_t;

static inline uint32_t mb_depth_at(int step) {
    return (uint32_t)MB_FIRST_DEPTH << step;
}

/* What each entry adds at that step, in ns. */
double mb_curve_cost(const mb_curve_t *curve, int step);

mb_passing_t mb_curve_judge(const mb_curve_t *curve);

/* The first depth beyond which all times are half as long again as in proportion, or 0. */
uint32_t mb_curve_find_cliff(const mb_curve_t *curve);

/* As records spell it, such as "per-peer-list" or "unknown". */
const char *mb_name_structure(const mb_passing_t passing[MB_ENTRY_KINDS]);

#endif
