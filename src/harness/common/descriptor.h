/* What a benchmark declares about itself, as JSON for --describe and for the records. */
#ifndef MB_HARNESS_DESCRIPTOR_H
#define MB_HARNESS_DESCRIPTOR_H

#include "matchbench/benchmark.h"

extern const char *const mb_probe_level_names[];

/* Names the first thing that an author has left out, which would otherwise be a crash. */
mb_status_t mb_descriptor_check(const mb_benchmark_t *benchmark, mb_error_t *error);

/* The "descriptor" object: the family, and every param of these options or added by a step. */
mb_status_t mb_descriptor_build(const mb_benchmark_t *benchmark, const mb_option_set_t *sets,
                                size_t set_count, json_t **descriptor, mb_error_t *error);

/* All that a reader must know of a metric, without its values. */
json_t *mb_descriptor_describe_metric(const mb_metric_t *metric);

const char *mb_descriptor_name_role(const mb_option_t *option);

/* 0 for a program without MPI. */
int mb_descriptor_find_usual_ranks(const mb_benchmark_t *benchmark);

#endif
