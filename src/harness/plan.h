/* --plan: the cases that a command line spans, without running any. */
#ifndef MB_HARNESS_PLAN_H
#define MB_HARNESS_PLAN_H

#include "harness/run_state.h"

mb_status_t mb_plan_show(const mb_run_t *run, mb_error_t *error);

#endif
