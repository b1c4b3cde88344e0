/*
 * From timings to a structure. Nothing here calls MPI.
 *
 * Noise only ever adds time. So one quick timing behind a long queue proves that a search does not
 * pass those entries, unless a card has taken the first of them. Only a time that grows with the
 * queue shows that it does. Anything else is unknown.
 */
#ifndef MB_FINGERPRINT_VERDICT_H
#define MB_FINGERPRINT_VERDICT_H

#include <stdbool.h>
#include <stdint.h>

/* The queue doubles from the first depth, so the last is 65,536. */
enum { MB_FIRST_DEPTH = 64, MB_DEPTHS = 11, MB_LAST_DEPTH = MB_FIRST_DEPTH << (MB_DEPTHS - 1) };

/* Up to 8,192 entries, for a card that ends the job when its list is full. */
enum { MB_DEPTHS_WITHIN_A_CARD = 8 };

/* The step whose cost stands for a queue that still fits the caches: 1,024 entries. */
enum { MB_USUAL_STEP = 4 };

/* The entries that wait ahead of the timed message, and never match it. */
typedef enum {
    MB_OTHER_TAGS,
    MB_COLLIDING_TAGS,
    MB_OTHER_SOURCES,
    MB_OTHER_COMMUNICATORS,
    MB_WILDCARDS, /* posted: MPI_ANY_SOURCE receives; unexpected: such a receive does the search */
    MB_ANY_TAG,   /* the same for MPI_ANY_TAG, which passes only another source's entries */
    MB_ENTRY_KINDS
} mb_entry_kind_t;

typedef enum { MB_PASSING_UNKNOWN, MB_SKIPPED, MB_PASSED } mb_passing_t;

typedef struct {
    double ns;      /* for each message, in the quickest batch; 0 where it was not timed */
    bool is_steady; /* other batches were nearly as quick */
    bool is_paused; /* another process had the CPU for part of it, so it is only an upper bound */
} mb_timing_t;

typedef struct {
    mb_timing_t empty;
    mb_timing_t behind[MB_DEPTHS];
    int steps_left_out; /* the deepest, for which the queue had no room */
} mb_curve_t;

static inline uint32_t mb_depth_at(int step) {
    return (uint32_t)MB_FIRST_DEPTH << step;
}

/* What each entry adds at that step, in ns. */
double mb_curve_cost(const mb_curve_t *curve, int step);

mb_passing_t mb_curve_judge(const mb_curve_t *curve);

/* How many steps, from the first on, were timed with no pause. Only these give costs and cliffs. */
int mb_curve_count_clean_steps(const mb_curve_t *curve);

/* The depth after which the times outgrow the queue most, and by at least a half; or 0. */
uint32_t mb_curve_find_cliff(const mb_curve_t *curve);

/* As records spell it, such as "per-peer-list" or "unknown". */
const char *mb_name_structure(const mb_passing_t passing[MB_ENTRY_KINDS]);

#endif
