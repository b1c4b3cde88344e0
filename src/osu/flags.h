/* The syntax and the limits of OSU's flags, for every benchmark that takes them. */
#ifndef MB_OSU_FLAGS_H
#define MB_OSU_FLAGS_H

#include "matchbench/options.h"

#define MB_OSU_MAX_ITERATIONS 1000000000
#define MB_OSU_LARGE_MESSAGE 8192 /* above it, OSU makes fewer iterations */

typedef mb_status_t mb_osu_parser_t(const mb_option_t *option, const char *text,
                                    mb_values_t *values, mb_error_t *error);
mb_osu_parser_t mb_osu_parse_sizes, mb_osu_parse_threads, mb_osu_parse_location, mb_osu_refuse;

typedef struct {
    uint64_t timed, skipped;
} mb_osu_counts_t;

/* From -i and -x, which are 0 and NULL where they were not given. */
mb_status_t mb_osu_choose_counts(mb_osu_counts_t defaults, uint64_t iterations, const char *skip,
                                 mb_osu_counts_t *counts, mb_error_t *error);

#endif
