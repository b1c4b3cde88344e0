/*
 * --take-turns: the job stays alive, and measures only when a line on rank 0's standard input says
 * so. docs/command-line.md has the protocol.
 */
#ifndef MB_HARNESS_TURNS_H
#define MB_HARNESS_TURNS_H

#include "harness/run_state.h"

/* Collective. Returns at the end of the input, or at the first case that does not succeed. */
mb_status_t mb_turns_serve(mb_run_t *run, mb_error_t *error);

#endif
