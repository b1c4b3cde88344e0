/* What in a job's set-up would make its figures mislead. */
#ifndef MB_HARNESS_ENVIRONMENT_WARNINGS_H
#define MB_HARNESS_ENVIRONMENT_WARNINGS_H

#include "harness/run_state.h"

/* From every rank's description. Returns an array of sentences. */
json_t *mb_warnings_find(const mb_run_t *run, const json_t *ranks);

#endif
