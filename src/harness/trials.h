/* The cases of one command line, each from its communicators to its record. */
#ifndef MB_HARNESS_TRIALS_H
#define MB_HARNESS_TRIALS_H

#include "harness/measurement.h"

/* One of the equal parts into which a case's trials are divided. */
typedef struct {
    uint64_t number; /* from 0 */
    uint64_t count;
} mb_turn_t;

/* Collective. Checks the cases against this job, opens the output and writes the run record. */
mb_status_t mb_cases_begin(mb_run_t *run, mb_error_t *error);

/* Collective. Runs the case and writes its record. */
mb_status_t mb_case_run(mb_run_t *run, uint64_t index, mb_error_t *error);

/*
 * Collective. Sets the case up, warms it up, adds that part of its trials to `measurement`, and
 * tears it down. The last turn writes the record, as does one that fails.
 */
mb_status_t mb_case_take_turn(mb_run_t *run, uint64_t index, mb_measurement_t *measurement,
                              mb_turn_t turn, mb_error_t *error);

#endif
