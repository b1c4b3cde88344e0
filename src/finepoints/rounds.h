/* A channel's rounds, at either end: start, advance, collect. All need the lock. */
#ifndef FP_ROUNDS_H
#define FP_ROUNDS_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

void fp_channel_start(fp_channel_t *channel);
/* The program asks after the request, which opens the next round of a receive of the paper's. */
void fp_channel_resume(fp_channel_t *channel);
void fp_channel_advance(fp_channel_t *channel);
/* Reports a complete round and ends it. */
int fp_channel_collect(fp_channel_t *channel, MPI_Status *status);
void fp_channel_describe(const fp_channel_t *channel, MPI_Status *status);
bool fp_channel_is_busy(const fp_channel_t *channel);
/* Gives back all that it holds but its own memory and its communicator. */
void fp_channel_release(fp_channel_t *channel);

/* Senders with a timeout, or with a transfer that had to be put off. */
void fp_advance_watched(void);
bool fp_is_any_watched(void);
/* Among those; UINT64_MAX if none has a timeout. */
uint64_t fp_find_shortest_timeout_ns(void);

#pragma GCC visibility pop

#endif
