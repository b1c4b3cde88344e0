/* Numbers, sizes and shapes as users type them. Thread-safe; nothing here allocates. */
#ifndef MATCHBENCH_VALUES_H
#define MATCHBENCH_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "matchbench/status.h"

#define MB_SHAPE_MAX_SIDE (1U << 20)

typedef struct {
    int dimensions;    /* 2 or 3 */
    uint32_t sides[3]; /* the third is 1 in a 2D shape */
} mb_shape_t;

/* Returned by value, so that it can be formatted in place: mb_format_bytes(size).text. */
typedef struct {
    char text[40];
} mb_label_t;

/* Decimal digits, then optionally K, M, G or T (powers of 1024), as in 16K, 16KiB, 1m and 8B. */
mb_status_t mb_parse_size(const char *text, uint64_t *value, mb_error_t *error);

/* A finite decimal number that is not negative. */
mb_status_t mb_parse_real(const char *text, double *value, mb_error_t *error);

/* Two or three sides, parted by x, X or commas. */
mb_status_t mb_parse_shape(const char *text, mb_shape_t *shape, mb_error_t *error);

mb_label_t mb_format_shape(const mb_shape_t *shape);
mb_label_t mb_format_bytes(uint64_t bytes);

/* These stop at UINT64_MAX, which no machine can give, so an overflow ends in a refusal. */
static inline uint64_t mb_saturating_add(uint64_t a, uint64_t b) {
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t mb_saturating_multiply(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

#endif
