/* The receiving end: its offer, the receives of each round, and what has arrived. */
#ifndef FP_RECEIVER_H
#define FP_RECEIVER_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

/* Release it even where this fails for lack of memory. */
bool fp_receiver_init(fp_channel_t *channel);
void fp_receiver_release(fp_channel_t *channel);
/* Completes `own`, once the peer is known. */
void fp_receiver_prepare_offer(fp_channel_t *channel);
void fp_receiver_start(fp_channel_t *channel);
void fp_receiver_advance(fp_channel_t *channel);
bool fp_receiver_has_partition(fp_channel_t *channel, uint32_t partition);

#pragma GCC visibility pop

#endif
