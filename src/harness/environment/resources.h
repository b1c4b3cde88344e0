/* Whether this machine and this MPI can give what the cases need. */
#ifndef MB_HARNESS_RESOURCES_H
#define MB_HARNESS_RESOURCES_H

#include "matchbench/benchmark.h"

/* Collective. The result is this rank's own: agree on it. */
mb_status_t mb_resources_check_memory(uint64_t bytes, mb_error_t *error);
mb_status_t mb_resources_check_threads(uint64_t threads, mb_error_t *error);

mb_status_t mb_resources_check_tag(uint64_t largest_tag, mb_error_t *error);

/* So that mb_find_peak_memory counts from now. */
void mb_resources_forget_peak_memory(void);

#endif
