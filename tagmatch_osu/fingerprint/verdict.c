#include "fingerprint/verdict.h"

#include <math.h>

/* In ns for each entry. Even a vector search of a list in the cache takes twice the first. */
static const double TOO_QUICK_TO_PASS = 0.1, SLOW_ENOUGH_TO_PASS = 0.3;
static const double CLIFF_FACTOR = 1.5;
enum { FIRST_TELLING_STEP = 4, LAST = MB_DEPTHS - 1 };

double mb_curve_cost(const mb_curve_t *curve, int step) {
    return fmax(curve->behind[step].ns - curve->empty.ns, 0) / mb_depth_at(step);
}

static bool is_too_quick(const mb_curve_t *curve) {
    for (int step = 0; step < MB_DEPTHS; step++) {
        double ns = curve->behind[step].ns;
        if (ns > 0 && ns < TOO_QUICK_TO_PASS * mb_depth_at(step)) {
            return true;
        }
    }
    /* On a slow network no message is that quick, but a steady one may still show no rise. */
    const mb_timing_t *deepest = &curve->behind[LAST];
    return curve->empty.is_steady && deepest->is_steady &&
           deepest->ns < SLOW_ENOUGH_TO_PASS * MB_LAST_DEPTH &&
           mb_curve_cost(curve, LAST) < TOO_QUICK_TO_PASS / 2;
}

/*
 * At every step from 1,024 entries on. Ranks that take turns on one CPU are slow too, but equally
 * so at every depth, and noise does not rise seven times in a row.
 */
static bool grows_with_depth(const mb_curve_t *curve) {
    const mb_timing_t *behind = curve->behind;
    for (int step = FIRST_TELLING_STEP; step < MB_DEPTHS; step++) {
        bool is_slow = mb_curve_cost(curve, step) >= SLOW_ENOUGH_TO_PASS;
        double rise = behind[step].ns - curve->empty.ns;
        double earlier_rise = behind[step - 2].ns - curve->empty.ns;
        /* The first two steps have no telling one to be compared with. */
        if (!is_slow || (step >= FIRST_TELLING_STEP + 2 && rise < 2 * earlier_rise)) {
            return false;
        }
    }
    return behind[LAST].ns > 2 * behind[0].ns;
}

mb_passing_t mb_curve_judge(const mb_curve_t *curve) {
    if (is_too_quick(curve)) {
        return MB_SKIPPED;
    }
    return grows_with_depth(curve) ? MB_PASSED : MB_PASSING_UNKNOWN;
}

uint32_t mb_curve_find_cliff(const mb_curve_t *curve) {
    for (int step = 0; step < LAST; step++) {
        const mb_timing_t *here = &curve->behind[step];
        /* A deeper queue that falls back to the earlier slope shows that the jump was noise. */
        bool stays_up = here->is_steady && curve->behind[step + 1].is_steady;
        for (int deeper = step + 1; deeper < MB_DEPTHS; deeper++) {
            double in_proportion = here->ns * mb_depth_at(deeper) / mb_depth_at(step);
            stays_up = stays_up && curve->behind[deeper].ns > CLIFF_FACTOR * in_proportion;
        }
        if (stays_up) {
            return mb_depth_at(step);
        }
    }
    return 0;
}

static const char *name_list(mb_passing_t sources, mb_passing_t communicators) {
    if (sources == MB_PASSED && communicators == MB_PASSED) {
        return "global-list";
    }
    if (sources == MB_PASSED && communicators == MB_SKIPPED) {
        return "per-communicator-list";
    }
    return sources == MB_SKIPPED && communicators == MB_SKIPPED ? "per-peer-list" : "unknown";
}

const char *mb_name_structure(const mb_passing_t passing[MB_ENTRY_KINDS]) {
    mb_passing_t sources = passing[MB_OTHER_SOURCES];
    mb_passing_t communicators = passing[MB_OTHER_COMMUNICATORS];
    if (passing[MB_OTHER_TAGS] == MB_PASSED) {
        return name_list(sources, communicators);
    }
    if (passing[MB_OTHER_TAGS] != MB_SKIPPED || sources != MB_SKIPPED ||
        communicators != MB_SKIPPED) {
        return "unknown";
    }
    if (passing[MB_COLLIDING_TAGS] == MB_PASSED || passing[MB_WILDCARDS] == MB_PASSED) {
        return "hashed";
    }
    bool skips_all =
        passing[MB_COLLIDING_TAGS] == MB_SKIPPED && passing[MB_WILDCARDS] == MB_SKIPPED;
    return skips_all ? "indexed" : "unknown";
}
