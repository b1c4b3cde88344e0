/* The lock, who may call MPI, and the helper thread that works while the program does not call. */
#ifndef FP_PROGRESS_H
#define FP_PROGRESS_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

void fp_progress_start(void);
void fp_progress_stop(void);
bool fp_may_call_mpi(void);
/* To the communicator's handler, if this thread may call MPI. Gives the error back. */
int fp_channel_raise(const fp_channel_t *channel, int error);

void fp_lock(void);
void fp_unlock(void);

/* These need the lock. */
void fp_progress_add_wire(fp_wire_t *wire);
void fp_progress_remove_wire(fp_wire_t *wire);
/* The oldest, which is the same on every rank that has it, or NULL. */
fp_wire_t *fp_progress_first_wire(void);
/* Takes greetings, and sends what is due. It visits only the channels that wait for a timeout or a
 * peer. */
void fp_make_progress(void);
/* A channel must not be freed while it is in line. */
void fp_serve_line(void);

/* For ready calls, which take no lock: the channel has a transfer due. */
void fp_join_line(fp_channel_t *channel);
/* Serves the line now if this thread may and the lock is free. Otherwise another thread will. */
void fp_try_to_serve_line(void);

#pragma GCC visibility pop

#endif
