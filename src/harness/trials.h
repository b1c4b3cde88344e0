/* One case, from its communicators to its record. */
#ifndef MB_HARNESS_TRIALS_H
#define MB_HARNESS_TRIALS_H

#include "harness/run_state.h"

/* Collective. Runs the case and writes its record. */
mb_status_t mb_case_run(mb_run_t *run, uint64_t index, mb_error_t *error);

#endif
