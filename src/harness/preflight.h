/* Checks every case, so that a refusal comes before any measurement. */
#ifndef MB_HARNESS_PREFLIGHT_H
#define MB_HARNESS_PREFLIGHT_H

#include "harness/run_state.h"

/* Before MPI starts. */
mb_status_t mb_preflight_check_input(mb_run_t *run, mb_error_t *error);

/* Collective. Against the ranks, the library and the machine. */
mb_status_t mb_preflight_check_job(mb_run_t *run, uint64_t *refused_case, mb_error_t *error);

#endif
