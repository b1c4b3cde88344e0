#include "matchbench/statistics.h"

#include <stdlib.h>
#include <string.h>

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void mb_sort_doubles(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
}

double mb_quantile_of_sorted(const double *sorted, size_t count, double fraction) {
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    if (below + 1 >= count) {
        return sorted[count - 1];
    }
    return sorted[below] + (position - (double)below) * (sorted[below + 1] - sorted[below]);
}

void mb_permutation_fill(uint32_t *order, uint32_t count, mb_permutation_t kind,
                         mb_random_t *random) {
    for (uint32_t i = 0; i < count; i++) {
        order[i] = kind == MB_ORDER_REVERSE ? count - 1 - i : i;
    }
    for (uint32_t left = count; kind == MB_ORDER_SHUFFLE && left > 1; left--) {
        uint32_t pick = mb_random_below(random, left);
        uint32_t picked = order[pick];
        order[pick] = order[left - 1];
        order[left - 1] = picked;
    }
}

/* `scratch` is a Fenwick tree over the values seen so far. */
uint64_t mb_permutation_count_inversions(const uint32_t *order, uint32_t count, uint32_t *scratch) {
    memset(scratch, 0, ((size_t)count + 1) * sizeof *scratch);
    uint64_t inversions = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t smaller = 0;
        for (uint32_t node = order[i]; node > 0; node &= node - 1) {
            smaller += scratch[node];
        }
        inversions += i - smaller;
        for (uint64_t node = order[i] + 1; node <= count; node += node & (~node + 1)) {
            scratch[node]++;
        }
    }
    return inversions;
}
