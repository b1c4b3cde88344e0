/* The run record's environment: what each rank observed, not what was asked for. */
#ifndef MB_HARNESS_ENVIRONMENT_ENVIRONMENT_H
#define MB_HARNESS_ENVIRONMENT_ENVIRONMENT_H

#include "harness/run_state.h"

/* Collective. Writes the run record. */
void mb_environment_report(const mb_run_t *run);

#endif
