/* The sending end: from marked ranges to puts or sends. */
#ifndef FP_SENDER_H
#define FP_SENDER_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

/* Release it even where this fails for lack of memory. */
bool fp_sender_init(fp_channel_t *channel, uint64_t aggregate_bytes, uint64_t timeout_us);
void fp_sender_release(fp_channel_t *channel);
/* The offer is in `theirs`. */
void fp_sender_meet(fp_channel_t *channel);
void fp_sender_start(fp_channel_t *channel);
void fp_sender_advance(fp_channel_t *channel);
/* Whether it has early bytes to send that no ready call will send. */
bool fp_sender_needs_watching(const fp_channel_t *channel);

#pragma GCC visibility pop

#endif
