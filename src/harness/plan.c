#include "harness/plan.h"

#include "harness/cases.h"
#include "harness/output/output.h"

/* Asking every rank of a large job for its needs would take minutes, and their roles repeat. */
enum { RANKS_ASKED_AT_EACH_END = 64 };

/* Under --plan-ranks, validates the case as that job would. Release it whatever this returns. */
static mb_status_t load_case(const mb_run_t *run, uint64_t index, mb_case_t *c,
                             mb_settings_t *settings) {
    const mb_command_t *command = &run->command;
    MB_TRY(mb_case_load(run, index, c, settings));
    if (!command->plans_a_job || command->benchmark->without_mpi) {
        return MB_OK;
    }
    int ranks = (int)settings->plan_ranks;
    if (ranks == 0) {
        ranks = mb_case_find_exact_ranks(c);
    }
    if (ranks == 0) {
        ranks = mb_descriptor_find_usual_ranks(command->benchmark);
    }
    mb_case_release(c);
    return mb_case_load_for_ranks(run, index, ranks, c, settings);
}

/* A refusal comes before any record, as it does in a real job. */
static mb_status_t check_cases(const mb_run_t *run, mb_error_t *error) {
    mb_status_t status = MB_OK;
    for (uint64_t index = 0; status == MB_OK && index < run->command.case_count; index++) {
        mb_case_t c;
        mb_settings_t settings;
        status = load_case(run, index, &c, &settings);
        *error = c.error;
        mb_case_release(&c);
    }
    return status;
}

static uint64_t find_most_threads(const mb_run_t *run, const mb_case_t *c) {
    mb_case_t on_rank = *c;
    uint64_t most = 1;
    for (int rank = 0; rank == 0 || rank < c->ranks; rank++) {
        if (rank < RANKS_ASKED_AT_EACH_END || rank >= c->ranks - RANKS_ASKED_AT_EACH_END) {
            on_rank.rank = rank;
            uint64_t threads = mb_case_find_needs(run, &on_rank).threads;
            most = threads > most ? threads : most;
        }
    }
    return most;
}

static json_t *describe_needs(const mb_run_t *run, const mb_case_t *c) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    const char *runtime = benchmark->without_mpi ? "none" : "mpi";
    if (mb_case_needs_runtime(run, c)) {
        runtime = benchmark->runtime->name;
    }
    return json_pack("{si sI ss}", "ranks", c->ranks, "threads",
                     (json_int_t)find_most_threads(run, c), "runtime", runtime);
}

static void show_case(const mb_run_t *run, uint64_t index) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    mb_case_t c;
    mb_settings_t settings;
    mb_status_t status = load_case(run, index, &c, &settings);
    if (settings.engine < 0 && !benchmark->without_mpi) {
        json_object_del(c.params, "engine"); /* the default depends on the library */
    }
    json_t *record = mb_output_new_case_record(&c, status, c.error.message);
    if (status == MB_OK && run->command.plans_a_job) {
        json_object_set_new(record, "needs", describe_needs(run, &c));
    }
    bool in_full = run->command.case_count == 1 || settings.details;
    json_t *rows =
        status == MB_OK && in_full && benchmark->plan != NULL ? benchmark->plan(&c) : NULL;
    json_object_set_new(record, "plan", rows != NULL ? rows : json_array());
    mb_output_write_case(record);
    mb_case_release(&c);
}

mb_status_t mb_plan_show(const mb_run_t *run, mb_error_t *error) {
    if (run->command.plans_a_job) {
        MB_TRY(check_cases(run, error));
    }
    MB_TRY(mb_output_open(&run->command, error));
    mb_output_write_run(json_object(), json_array());
    json_t *seen = json_object();
    for (uint64_t index = 0; index < run->command.case_count; index++) {
        if (!mb_case_is_repeat(run, index, seen)) {
            show_case(run, index);
        }
    }
    json_decref(seen);
    return MB_OK;
}
