/* Rebuilds the order in which each rank met its messages, and takes them through a model. */
#ifndef MB_CALLS_REPLAY_H
#define MB_CALLS_REPLAY_H

#include "calls/merge.h"
#include "calls/tally.h"

/* Reads the merge to its end. It holds only what the program had open or queued at one time. */
mb_status_t mb_calls_replay(mb_merge_t *merge, const mb_model_t *model, mb_tally_t *tally,
                            mb_error_t *error);

#endif
