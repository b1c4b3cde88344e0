/* Order statistics and seeded randomness. Thread-safe on separate data. */
#ifndef MATCHBENCH_STATISTICS_H
#define MATCHBENCH_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

void mb_sort_doubles(double *values, size_t count);

/* Interpolates between neighbours, as NumPy does by default. Needs at least one value. */
double mb_quantile_of_sorted(const double *sorted, size_t count, double fraction);

/* The SplitMix64 finaliser: a bijection that spreads every input bit. */
static inline uint64_t mb_mix64(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

/* The same sequence on every platform. */
typedef struct {
    uint64_t state;
} mb_random_t;

static inline mb_random_t mb_random_start(uint64_t seed, uint64_t stream) {
    return (mb_random_t){mb_mix64(mb_mix64(seed) + stream)};
}

static inline uint64_t mb_random_next(mb_random_t *random) {
    random->state += 0x9e3779b97f4a7c15U;
    return mb_mix64(random->state);
}

/* From 0 to bound - 1. */
static inline uint32_t mb_random_below(mb_random_t *random, uint32_t bound) {
    return (uint32_t)(mb_random_next(random) % bound);
}

typedef enum { MB_ORDER_FORWARD, MB_ORDER_REVERSE, MB_ORDER_SHUFFLE } mb_permutation_t;

/* Fills `order` with 0 to count - 1. Only a shuffle draws from `random`. */
void mb_permutation_fill(uint32_t *order, uint32_t count, mb_permutation_t kind,
                         mb_random_t *random);

/* Pairs that are out of ascending order. `scratch` holds count + 1 values. */
uint64_t mb_permutation_count_inversions(const uint32_t *order, uint32_t count, uint32_t *scratch);

#endif
