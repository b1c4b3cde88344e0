/* What all mini-apps share: their metrics, their clocks and their memory. */
#ifndef MB_MINIAPPS_APP_H
#define MB_MINIAPPS_APP_H

#include "matchbench/benchmark_mpi.h"

enum {
    MB_APP_RUN_TIME,
    MB_APP_COMMUNICATION,
    MB_APP_REDUCTION,
    MB_APP_ITEMS,
    MB_APP_UNEXPECTED_ITEMS,
    MB_APP_SEARCH_TIME
};

extern const mb_metric_t mb_app_metrics[];

/* clang-format off */
#define MB_APP_THREADS_OPTION(config_type)                                                         \
    {"threads", MB_OPT_COUNT, offsetof(config_type, threads), "1", .param = "threads", .min = 1,   \
     .traits = {.axis = true},                                                                     \
     .max = MB_MAX_THREADS, .help = "of each rank"}

#define MB_APP_DESCRIPTION                                                                         \
    .ranks = "any number", .threaded = true, .trials = "3", .warmup = "1", .metrics = mb_app_metrics
/* clang-format on */

/* One rank's part in one run of the application. */
typedef struct {
    double started;
    double communication; /* seconds, reductions included */
    double reduction;
} mb_clock_t;

/* Collective. Between them the measured communicator is counted and the run is timed. */
void mb_app_start(mb_case_t *c, mb_clock_t *clock);
void mb_app_stop(mb_case_t *c, const mb_clock_t *clock);

/* Collective. Adds up `values` over all ranks, on the clock where there is one. */
void mb_app_sum(mb_clock_t *clock, double *values, int count);

/* Collective. The largest of all ranks' values. Not a number counts as infinite. */
double mb_app_max(double value);

void mb_app_observe(mb_case_t *c, const char *name, double value);

/* Zeroed. The harness has checked the estimate, so running out here ends the job. */
void *mb_app_allocate(size_t count, size_t size);
void *mb_app_resize(void *memory, size_t count, size_t size);

#endif
