/*
 * The auto engine inside one UCX worker. Every call runs under the worker's lock.
 *
 * UCX's own lists serve for as long as their searches are short, so shallow traffic pays one test
 * of a flag. Once long walks have cost as much as a change would, a queue moves into an index. It
 * stays there until it is empty, and the index's memory is then given back.
 */
#ifndef MB_PROBE_UCX_ENGINE_H
#define MB_PROBE_UCX_ENGINE_H

#include "match/masked.h"

/* A lookup costs about as much as this walk, and looking through all of UCX's buckets as that. */
enum { MB_UCX_FREE_WALK = 16, MB_UCX_WALK_BEFORE_INDEXING = 1024 };

typedef struct {
    bool is_engaged; /* it has an index, or the next search makes one */
    uint64_t excess; /* entries examined beyond the free walk */
    mb_matcher_t *index;
} mb_ucx_queue_t;

/* A member of UCX's ucp_tag_match_t. */
typedef struct {
    mb_ucx_queue_t queues[MB_QUEUE_COUNT];
    mb_match_entry_t *found; /* by the latest search of the unexpected queue's index */
} mb_ucx_engine_t;

#pragma GCC visibility push(hidden)

/*
 * A worker makes a connection, so this process really uses UCX. Ends the process if its variables
 * name an engine that UCX does not have, and otherwise tells the profile.
 */
void mb_ucx_worker_connects(const void *queues);

void mb_ucx_engine_start(mb_ucx_engine_t *engine);

/* UCX's own search has examined more entries than the free walk. */
void mb_ucx_engine_note_walk(mb_ucx_queue_t *queue, uint32_t depth);

/* The queue is back in UCX's own lists. */
void mb_ucx_engine_release(mb_ucx_queue_t *queue);

/* For the rest of this process's life. Where the engine was chosen, it says why, once. */
void mb_ucx_engine_stand_down(const char *reason);

#pragma GCC visibility pop

#endif
