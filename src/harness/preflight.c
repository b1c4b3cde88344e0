#include "harness/preflight.h"

#include <string.h>

#include "harness/cases.h"
#include "harness/common/job.h"
#include "harness/common/remedy.h"
#include "harness/environment/resources.h"
#include "matchbench/statistics.h"
#include "matchbench/ucx_probe.h"

mb_status_t mb_preflight_check_input(mb_run_t *run, mb_error_t *error) {
    mb_status_t status = MB_OK;
    for (uint64_t index = 0; status == MB_OK && index < run->command.case_count; index++) {
        mb_case_t c;
        mb_settings_t settings;
        status = mb_case_load(run, index, &c, &settings);
        *error = c.error;
        run->needs_runtime |= mb_case_needs_runtime(run, &c);
        mb_case_release(&c);
    }
    return status;
}

/* Ranks with different cases would wait for each other for ever. */
static mb_status_t check_same_command(const mb_command_t *command, mb_error_t *error) {
    uint64_t hash = command->case_count;
    for (int i = 1; i < command->argc; i++) {
        for (const char *byte = command->argv[i]; *byte != '\0'; byte++) {
            hash = mb_mix64(hash + (unsigned char)*byte);
        }
    }
    hash = mb_mix64(hash + (uint64_t)(command->settings.engine * 4 + command->settings.probe)) / 2;
    if (mb_job_min(hash) != mb_job_max(hash)) {
        return MB_FAIL(error, MB_BAD_INPUT, "the ranks have different options or probe variables");
    }
    return MB_OK;
}

static mb_status_t check_library(const mb_run_t *run, mb_error_t *error) {
    const mb_command_t *command = &run->command;
    if (command->benchmark->threaded && !command->benchmark->serialises &&
        mb_job.threading != MB_THREADS_MULTIPLE) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs MPI_THREAD_MULTIPLE, which this MPI library did not grant");
    }
    bool reads_ucx = run->probe != NULL && strcmp(run->probe->name, "ucx") == 0;
    if (mb_ucx_wants_one_bucket() && !reads_ucx) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       MB_UCX_ONE_BUCKET_VARIABLE
                       " is set, but it needs pml ucx with its probe; %s",
                       mb_choose_remedy("run scripts/build-probe --ucx"));
    }
    if (command->settings.probe > MB_PROBE_OFF && run->probe == NULL) {
        return MB_FAIL(error, MB_UNSUPPORTED, "--probe %s is not available: %s",
                       mb_probe_level_names[command->settings.probe], run->why_no_probe.message);
    }
    return MB_OK;
}

static mb_status_t check_engine(const mb_run_t *run, const char *engine, mb_error_t *error) {
    if (strcmp(engine, "stock") == 0 || mb_probe_has_engine(run->probe, engine)) {
        return MB_OK;
    }
    if (run->probe == NULL) {
        return MB_FAIL(error, MB_UNSUPPORTED, "--engine %s is not available: %s", engine,
                       run->why_no_probe.message);
    }
    return MB_FAIL(error, MB_UNSUPPORTED,
                   "--engine %s is not available: it runs in pml ob1, and pml %s has only %s",
                   engine, run->probe->name, run->probe->only_engine);
}

typedef struct {
    uint64_t amount;
    uint64_t index; /* of the case that needs it */
} peak_t;

enum { TAG, THREADS, BYTES, RUNTIME_BYTES, RESOURCES };

static mb_status_t find_peaks(const mb_run_t *run, peak_t *peaks, uint64_t *refused_case,
                              mb_error_t *error) {
    mb_status_t status = MB_OK;
    for (uint64_t index = 0; status == MB_OK && index < run->command.case_count; index++) {
        mb_case_t c;
        mb_settings_t settings;
        status = mb_case_load(run, index, &c, &settings);
        *error = c.error;
        if (status == MB_OK) {
            mb_needs_t needs = mb_case_find_needs(run, &c);
            uint64_t amounts[RESOURCES] = {needs.largest_tag, needs.threads, needs.bytes,
                                           needs.runtime_bytes};
            for (int i = 0; i < RESOURCES; i++) {
                peaks[i] = amounts[i] > peaks[i].amount ? (peak_t){amounts[i], index} : peaks[i];
            }
            status = check_engine(run, c.engine, error);
        }
        *refused_case = index;
        mb_case_release(&c);
    }
    return status;
}

mb_status_t mb_preflight_check_job(mb_run_t *run, uint64_t *refused_case, mb_error_t *error) {
    peak_t peaks[RESOURCES] = {[THREADS] = {1, 0}};
    *refused_case = 0;
    MB_TRY(check_same_command(&run->command, error));
    MB_TRY(mb_job_agree(find_peaks(run, peaks, refused_case, error), error));
    *refused_case = 0;
    run->most_threads = peaks[THREADS].amount;
    if (mb_job.started) {
        MB_TRY(mb_job_agree(check_library(run, error), error));
        *refused_case = peaks[TAG].index;
        MB_TRY(mb_job_agree(mb_resources_check_tag(peaks[TAG].amount, error), error));
    }
    *refused_case = peaks[BYTES].index;
    MB_TRY(mb_job_agree(mb_resources_check_memory(peaks[BYTES].amount, error), error));
    if (mb_job.runtime != NULL) {
        *refused_case = peaks[RUNTIME_BYTES].index;
        MB_TRY(
            mb_job_agree(mb_job.runtime->check_memory(peaks[RUNTIME_BYTES].amount, error), error));
    }
    *refused_case = peaks[THREADS].index;
    return mb_job_agree(mb_resources_check_threads(peaks[THREADS].amount, error), error);
}
