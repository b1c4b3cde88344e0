/* When the threads finish, and what an ideal pipeline would make of that. */
#include <math.h>
#include <stdlib.h>

#include "matchbench/statistics.h"
#include "partitioned.h"

/* Above 0, and at most 1. */
static double draw_fraction(mb_random_t *random) {
    return ldexp((double)(mb_random_next(random) >> 11) + 1, -53);
}

/* By the Box-Muller method. Three standard deviations reach from the middle to 0 and to 1. */
static double draw_bell(mb_random_t *random) {
    double radius = sqrt(-2 * log(draw_fraction(random)));
    return fmin(fmax(0.5 + radius * cos(2 * M_PI * draw_fraction(random)) / 6, 0), 1);
}

static int put_longest_first(const void *left, const void *right) {
    double first = *(const double *)left, second = *(const double *)right;
    return (first < second) - (first > second);
}

void mb_draw_delays(const mb_partitioned_config_t *config, uint64_t seed, uint64_t round,
                    double *delays) {
    mb_random_t random = mb_random_start(seed, round);
    for (uint64_t thread = 0; thread < config->threads; thread++) {
        double fraction = config->arrivals == MB_ARRIVALS_UNIFORM  ? draw_fraction(&random)
                          : config->arrivals == MB_ARRIVALS_NORMAL ? draw_bell(&random)
                                                                   : thread == 0;
        delays[thread] = fraction * config->compute_ms / 1e3 * config->noise / 100;
    }
}

/* The link carries one partition at a time, at a single send's speed and with no cost of its own.
 */
double mb_predict_completion(const mb_partitioned_config_t *config, double *delays,
                             double single_seconds) {
    qsort(delays, config->threads, sizeof *delays, put_longest_first);
    double work = config->consume_ms / 1e3, parts = (double)config->partitions;
    double carrying = fmax(single_seconds - work, 0) / parts, carried = 0, consumed = 0;
    for (uint64_t thread = config->threads; thread-- > 0;) {
        uint64_t first = config->partitions * thread / config->threads;
        uint64_t end = config->partitions * (thread + 1) / config->threads;
        for (uint64_t partition = first; partition < end; partition++) {
            carried = fmax(carried, delays[thread]) + carrying;
            consumed = fmax(consumed, carried) + work / parts;
        }
    }
    return (config->consume == MB_CONSUME_PARTITIONS ? consumed : carried + work) - delays[0];
}
