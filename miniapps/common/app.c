#include "common/app.h"

#include <math.h>
#include <stdlib.h>

#include "matchbench/job.h"

const mb_metric_t mb_app_metrics[] = {
    [MB_APP_RUN_TIME] = {"run_time_s", "s", "the whole computation, on the slowest rank",
                         .main = true, .title = "run time"},
    [MB_APP_COMMUNICATION] = {"communication_time_s", "s",
                              "of that, in communication calls and waits; the mean of the ranks",
                              .main = true, .title = "communication time"},
    [MB_APP_REDUCTION] = {"reduction_time_s", "s", "of that, in blocking reductions",
                          .title = "reduction time"},
    [MB_APP_ITEMS] = {"items_searched", "items", "posted-queue entries that all ranks examined",
                      .main = true, .needs_probe = MB_PROBE_DEPTH, .title = "entries examined"},
    [MB_APP_UNEXPECTED_ITEMS] = {"unexpected_items_searched", "items",
                                 "the same for the unexpected queue", .needs_probe = MB_PROBE_DEPTH,
                                 .title = "unexpected entries examined"},
    [MB_APP_SEARCH_TIME] = {"search_time_s", "s", "in searches of both; the mean of the ranks",
                            .needs_probe = MB_PROBE_TIME, .title = "search time"},
    {0},
};

void mb_app_start(mb_case_t *c, mb_clock_t *clock) {
    mb_case_begin_count(c);
    MPI_Barrier(mb_control_comm());
    *clock = (mb_clock_t){.started = MPI_Wtime()};
}

void mb_app_stop(mb_case_t *c, const mb_clock_t *clock) {
    double seconds = mb_app_max(MPI_Wtime() - clock->started);
    mb_match_counts_t counts;
    mb_case_end_count(c, &counts);
    double sums[MB_APP_SEARCH_TIME + 1] = {
        [MB_APP_COMMUNICATION] = clock->communication / c->ranks,
        [MB_APP_REDUCTION] = clock->reduction / c->ranks,
    };
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        const mb_search_counts_t *searches = &counts.searches[outcome];
        sums[outcome <= MB_POSTED_MISS ? MB_APP_ITEMS : MB_APP_UNEXPECTED_ITEMS] +=
            (double)searches->items;
        sums[MB_APP_SEARCH_TIME] += 1e-9 * (double)searches->time_ns / c->ranks;
    }
    mb_app_sum(NULL, sums, MB_APP_SEARCH_TIME + 1);
    sums[MB_APP_RUN_TIME] = seconds;
    for (int metric = 0; metric <= MB_APP_SEARCH_TIME; metric++) {
        mb_case_sample(c, metric, sums[metric]);
    }
    mb_app_observe(c, "peak_memory_bytes", mb_app_max((double)mb_find_peak_memory()));
}

void mb_app_sum(mb_clock_t *clock, double *values, int count) {
    double started = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, mb_control_comm());
    if (clock != NULL) {
        double seconds = MPI_Wtime() - started;
        clock->reduction += seconds;
        clock->communication += seconds;
    }
}

double mb_app_max(double value) {
    value = isnan(value) ? INFINITY : value;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, mb_control_comm());
    return value;
}

void mb_app_observe(mb_case_t *c, const char *name, double value) {
    bool is_whole = fabs(value) < 0x1p53 && value == floor(value);
    json_object_set_new(c->observed, name,
                        is_whole          ? json_integer((json_int_t)value)
                        : isfinite(value) ? json_real(value)
                                          : json_null());
}

static void *require(void *memory) {
    if (memory == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    return memory;
}

void *mb_app_allocate(size_t count, size_t size) {
    return require(calloc(count == 0 ? 1 : count, size));
}

void *mb_app_resize(void *memory, size_t count, size_t size) {
    return require(reallocarray(memory, count == 0 ? 1 : count, size));
}
