/* The time and the memory that MPI took to start. The harness measures both, as it starts MPI. */
#include "matchbench/benchmark.h"
#include "matchbench/job.h"

enum { STARTUP, RESIDENT };

static const mb_option_t options[] = {{0}};

static const mb_metric_t metrics[] = {
    [STARTUP] = {"startup_s", "s", "MPI_Init_thread and the first collectives, on the slowest rank",
                 .main = true, .title = "start-up time", .floor = 0.25},
    [RESIDENT] = {"resident_mib", "MiB", "peak resident memory by then, on the largest rank",
                  .main = true, .title = "resident memory", .floor = 32},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    mb_case_name_ranks(c);
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    (void)c;
    needs->communicators = 0;
}

static void trial(mb_case_t *c) {
    mb_startup_t startup = mb_job_startup();
    mb_case_sample(c, STARTUP, 1e-9 * (double)mb_job_max(startup.nanoseconds));
    mb_case_sample(c, RESIDENT, (double)mb_job_max(startup.peak_bytes) / (1 << 20));
    if (mb_job_min(startup.peak_bytes) == 0) {
        mb_case_set_unavailable(c, RESIDENT, "a rank found no VmHWM in /proc/self/status");
    }
}

/* No data moves in a trial, so there is nothing to allocate, to check or to free. */
static mb_status_t skip_step(mb_case_t *c) {
    (void)c;
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    (void)c;
}

static const mb_benchmark_t mpi_startup = {
    .name = "mpi_startup",
    .title = "MPI",
    .summary = "The time and the resident memory that MPI takes to start.",
    .ranks = "any number",
    .measures_once = true,
    .trials = "1",
    .warmup = "0",
    .options = options,
    .config_size = 1, /* calloc may refuse 0 bytes */
    .metrics = metrics,
    .validate = validate,
    .state_needs = state_needs,
    .setup = skip_step,
    .trial = trial,
    .verify = skip_step,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&mpi_startup, argc, argv);
}
