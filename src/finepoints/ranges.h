/* The ranges that ready calls have marked: read from their log, checked, and joined. */
#ifndef FP_RANGES_H
#define FP_RANGES_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

/* The tally holds the calls above these bits, and the elements in them. */
#define FP_TALLY_SHIFT 40
#define FP_LOGGED ((uint64_t)1 << 63)

static inline uint32_t fp_count_calls(const fp_sender_t *sender) {
    return (uint32_t)(atomic_load(sender->tally) >> FP_TALLY_SHIFT);
}

/* Moves what ready calls have logged to `waiting`. Notes an overlap in is_miscounted. */
void fp_ranges_read_log(fp_channel_t *channel);
bool fp_ranges_overlap(const fp_sender_t *sender, fp_range_t range);
/* Sorts `waiting` and joins the ranges that touch. */
void fp_ranges_join_waiting(fp_sender_t *sender);

#pragma GCC visibility pop

#endif
