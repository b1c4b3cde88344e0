/* Ends a job that has stopped making progress, from a thread that sleeps nearly all the time. */
#ifndef MB_HARNESS_WATCHDOG_H
#define MB_HARNESS_WATCHDOG_H

#include "matchbench/status.h"

/* A timeout of 0 starts nothing. The watchdog begins in the phase "start-up". */
mb_status_t mb_watchdog_start(double timeout_seconds, mb_error_t *error);
void mb_watchdog_stop(void);

/* NULL while cases run. A named phase has a longer limit, because large jobs start slowly. */
void mb_watchdog_enter_phase(const char *name);

#endif
