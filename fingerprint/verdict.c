#include "verdict.h"

#include <math.h>
#include <stddef.h>

/* In ns for each entry. Even a vector search of a list in the cache takes twice the first. */
static const double TOO_QUICK_TO_PASS = 0.1, SLOW_ENOUGH_TO_PASS = 0.3;
static const double CLIFF_FACTOR = 1.5, DOUBTFUL_CLIFF_FACTOR = 2.5, LEAST_GROWTH = 1.5;
/* At 1,024 and 4,096 entries. */
enum { FIRST_TELLING_STEP = 4, STEP_BEYOND_A_CARD = 6 };

static int find_last(const mb_curve_t *curve) {
    return MB_DEPTHS - 1 - curve->steps_left_out;
}

double mb_curve_cost(const mb_curve_t *curve, int step) {
    return fmax(curve->behind[step].ns - curve->empty.ns, 0) / mb_depth_at(step);
}

static bool is_too_quick(const mb_curve_t *curve) {
    for (int step = 0; step <= find_last(curve); step++) {
        if (curve->behind[step].ns < TOO_QUICK_TO_PASS * mb_depth_at(step)) {
            return true;
        }
    }
    /* On a slow network no message is that quick, but a steady one may still show no rise. */
    const mb_timing_t *deepest = &curve->behind[find_last(curve)];
    return curve->empty.is_steady && deepest->is_steady &&
           deepest->ns < SLOW_ENOUGH_TO_PASS * mb_depth_at(find_last(curve)) &&
           mb_curve_cost(curve, find_last(curve)) < TOO_QUICK_TO_PASS / 2;
}

/*
 * At every step from 1,024 entries on. Ranks that take turns on one CPU are slow too, but equally
 * so at every depth, and noise does not rise seven times in a row.
 */
static bool grows_with_depth(const mb_curve_t *curve) {
    const mb_timing_t *behind = curve->behind;
    for (int step = FIRST_TELLING_STEP; step <= find_last(curve); step++) {
        bool is_slow = mb_curve_cost(curve, step) >= SLOW_ENOUGH_TO_PASS;
        double rise = behind[step].ns - curve->empty.ns;
        double earlier_rise = behind[step - 2].ns - curve->empty.ns;
        /* The first two steps have no telling one to be compared with. */
        if (!is_slow || (step >= FIRST_TELLING_STEP + 2 && rise < 2 * earlier_rise)) {
            return false;
        }
    }
    return behind[find_last(curve)].ns > 2 * behind[0].ns;
}

/* A card's list makes the first entries free, and then the time rises at each step to the last. */
static bool rises_from(const mb_curve_t *curve, int first) {
    for (int step = first; step <= find_last(curve); step++) {
        bool has_grown =
            step == first || curve->behind[step].ns >= LEAST_GROWTH * curve->behind[step - 1].ns;
        if (!has_grown || mb_curve_cost(curve, step) < SLOW_ENOUGH_TO_PASS) {
            return false;
        }
    }
    return true;
}

mb_passing_t mb_curve_judge(const mb_curve_t *curve) {
    if (curve->behind[find_last(curve)].ns == 0) {
        return MB_PASSING_UNKNOWN; /* time ran out, perhaps before a card's list had filled */
    }
    if (grows_with_depth(curve) || rises_from(curve, STEP_BEYOND_A_CARD)) {
        return MB_PASSED;
    }
    return is_too_quick(curve) && !rises_from(curve, find_last(curve) - 1) ? MB_SKIPPED
                                                                           : MB_PASSING_UNKNOWN;
}

int mb_curve_count_clean_steps(const mb_curve_t *curve) {
    int steps = 0;
    while (steps < MB_DEPTHS && curve->behind[steps].ns > 0 && !curve->behind[steps].is_paused) {
        steps++;
    }
    return steps;
}

/* A deeper queue that falls back to the earlier slope shows that a jump was noise. */
static double measure_lasting_jump(const mb_curve_t *curve, int step) {
    double least = INFINITY;
    for (int deeper = step + 1; deeper < MB_DEPTHS && curve->behind[deeper].ns > 0; deeper++) {
        double in_proportion = curve->behind[step].ns * mb_depth_at(deeper) / mb_depth_at(step);
        least = fmin(least, curve->behind[deeper].ns / in_proportion);
    }
    return least;
}

uint32_t mb_curve_find_cliff(const mb_curve_t *curve) {
    uint32_t cliff = 0;
    double steepest = 0;
    int last = mb_curve_count_clean_steps(curve) - 1;
    for (int step = 0; step < last; step++) {
        double jump = measure_lasting_jump(curve, step);
        bool is_doubtful = step + 1 == last || !curve->behind[step + 1].is_steady;
        double needed = is_doubtful ? DOUBTFUL_CLIFF_FACTOR : CLIFF_FACTOR;
        if (jump > needed && jump > steepest) {
            steepest = jump;
            cliff = mb_depth_at(step);
        }
    }
    return cliff;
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
    static const mb_entry_kind_t passed_in_tables[] = {MB_COLLIDING_TAGS, MB_WILDCARDS, MB_ANY_TAG};
    bool skips_all = true;
    for (size_t i = 0; i < sizeof passed_in_tables / sizeof *passed_in_tables; i++) {
        if (passing[passed_in_tables[i]] == MB_PASSED) {
            return "hashed";
        }
        skips_all = skips_all && passing[passed_in_tables[i]] == MB_SKIPPED;
    }
    return skips_all ? "indexed" : "unknown";
}
