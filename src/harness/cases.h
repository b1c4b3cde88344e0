/* From a position in the grid to a validated case. */
#ifndef MB_HARNESS_CASES_H
#define MB_HARNESS_CASES_H

#include "harness/run_state.h"

/* Loads and validates one case. Release it whatever this returns. */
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

/* Under skips_repeats, whether `seen`, an object that starts empty, already holds it. Adds it. */
bool mb_case_is_repeat(const mb_run_t *run, uint64_t index, json_t *seen);

#endif
