/*
 * The queues of a library that matches 64-bit tags under masks, as UCX does: a receive accepts a
 * message whose tag equals its own in every bit of its mask.
 *
 * It is the auto engine with a mask in place of each kind of wildcard. The library's own lists are
 * the plain part, so receives come here only to be filed. A message is filed under a mask when a
 * search with that mask has had to walk past it. The contract is that of matchbench/match.h.
 */
#ifndef MB_MATCH_MASKED_H
#define MB_MATCH_MASKED_H

#include "matchbench/match.h"

/* In each queue. An MPI uses four: one for each combination of wildcards. */
enum { MB_MOST_MASKS = 8 };

/* mb_match_count_bytes takes the result too. */
mb_matcher_t *mb_masked_create(void);
void mb_masked_destroy(mb_matcher_t *matcher);

/* In the order in which they were added. */
void mb_masked_foreach(mb_matcher_t *matcher, mb_queue_id_t queue, mb_match_visitor_t visit,
                       void *context);

/*
 * The lowest sequence number is the oldest. Receives of one tag and mask must be added in that
 * order, and others may come in any. Gives false, and changes nothing, for one mask too many or
 * where memory runs out.
 */
bool mb_masked_add_receive(mb_matcher_t *matcher, uint64_t tag, uint64_t mask, uint64_t sequence,
                           void *item);
void *mb_masked_take_receive(mb_matcher_t *matcher, uint64_t tag, uint32_t *depth);
/* Gives whether it was there. */
bool mb_masked_cancel_receive(mb_matcher_t *matcher, uint64_t tag, uint64_t mask, const void *item);

bool mb_masked_add_message(mb_matcher_t *matcher, uint64_t tag, void *item);
/* With one mask too many it is still right, but walks the queue. */
mb_match_entry_t *mb_masked_find_message(mb_matcher_t *matcher, uint64_t tag, uint64_t mask,
                                         uint32_t *depth);
void mb_masked_remove_message(mb_matcher_t *matcher, mb_match_entry_t *entry);

#endif
