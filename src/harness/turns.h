/*
 * --take-turns: the job stays alive, and measures only when a line on rank 0's standard input says
 * so. Meanwhile it sleeps, so several jobs can share the same CPUs.
 *
 *     a JSON array of arguments  opens the one case that they give, in at most 32 turns
 *     an empty line              takes the next turn: set-up, warm-up, its trials, and teardown
 *     the end of the input       ends the job, as a case that fails does too
 *
 * Each line is answered on standard output by a "turn" record: the turns that are left, the time
 * that the job slept before that line, and the most processor time that a rank used meanwhile.
 */
#ifndef MB_HARNESS_TURNS_H
#define MB_HARNESS_TURNS_H

#include "harness/run_state.h"

/* Collective. Returns at the end of the input, or at the first case that does not succeed. */
mb_status_t mb_turns_serve(mb_run_t *run, mb_error_t *error);

#endif
