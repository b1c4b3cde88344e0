/*
 * At each tick of the kernel's clock, notes the instruction of every thread that is running inside
 * MPI. The driver later finds which of those belong to a search, a lock or a wait.
 *
 * Each thread has a timer on its own CPU time. That never fires while the thread sleeps, and the
 * kernel raises its signal on the way back to the program, so no system call is interrupted.
 */
#ifndef MB_PROBE_PMPI_SAMPLER_H
#define MB_PROBE_PMPI_SAMPLER_H

#include "probe/pmpi/pmpi.h"

void mb_sampler_start(void);
void mb_sampler_stop(void);

/* Moves to another signal, if this is the one in use. */
void mb_sampler_release_signal(int signal);

/* Takes its signal out of a set that is about to be blocked, or else moves to another. */
void mb_sampler_keep_unblocked(sigset_t *blocked);

/* The thread itself calls these. */
void mb_sampler_join(mb_thread_t *thread);
void mb_sampler_leave(mb_thread_t *thread);

/* Whether the thread has lately been running, and sampled, at every tick. */
bool mb_sampler_misses_no_tick(const mb_thread_t *thread, uint64_t now);

/* After a call of that site that lasted for some ticks: records why any of them has no sample. */
void mb_sampler_explain_gaps(mb_thread_t *thread, const mb_site_t *site, uint64_t ticks);

#endif
