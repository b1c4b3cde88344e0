/* What the steps of one run share. */
#ifndef MB_HARNESS_RUN_H
#define MB_HARNESS_RUN_H

#include "harness/command.h"
#include "harness/offload.h"
#include "harness/placement.h"
#include "harness/probe.h"

typedef struct {
    mb_command_t command;
    mb_machine_t machine;
    mb_library_t library;
    const mb_probe_t *probe; /* NULL where none is loaded */
    mb_error_t why_no_probe;
    mb_probe_level_t probe_level;
    mb_offload_t offload;
    uint64_t most_threads; /* that any case needs on this rank */
    bool needs_runtime;    /* in any case */
    json_t *runtime_environment;
} mb_run_t;

/* cases.c: loads and validates one case. Release it whatever this returns. */
mb_status_t mb_case_load(const mb_run_t *run, uint64_t index, mb_case_t *c,
                         mb_settings_t *settings);
/* The same for a job that need not be running. `ranks` is 0 where their number is not known. */
mb_status_t mb_case_load_for_ranks(const mb_run_t *run, uint64_t index, int ranks, mb_case_t *c,
                                   mb_settings_t *settings);
void mb_case_release(mb_case_t *c);
mb_needs_t mb_case_find_needs(const mb_run_t *run, const mb_case_t *c);

/* The number of ranks that a validated case insists on, or 0. */
int mb_case_find_exact_ranks(const mb_case_t *c);
bool mb_case_needs_runtime(const mb_run_t *run, const mb_case_t *c);

/* Puts the case's name before its message. */
void mb_case_name_error(const mb_case_t *c, mb_error_t *error);

/* plan.c: writes the records of --plan. */
mb_status_t mb_plan_show(const mb_run_t *run, mb_error_t *error);

/* trials.c: collective. Runs one case and writes its record. */
mb_status_t mb_case_run(mb_run_t *run, uint64_t index, mb_error_t *error);

/* preflight.c: checks every case, so that a refusal comes before any measurement. */
mb_status_t mb_preflight_check_input(mb_run_t *run, mb_error_t *error);
mb_status_t mb_preflight_check_job(mb_run_t *run, uint64_t *refused_case, mb_error_t *error);

/* environment.c: collective. Writes the run record. */
void mb_environment_report(const mb_run_t *run);

/* warnings.c: from every rank's description. */
json_t *mb_warnings_find(const mb_run_t *run, const json_t *ranks);

#endif
