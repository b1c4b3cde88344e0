/*
 * The auto engine inside one UCX worker. Every call runs under the worker's lock.
 *
 * UCX's own lists serve for as long as their searches are short, so shallow traffic pays for little
 * but the test of a flag. Once long walks have cost as much as a change would, a queue moves into
 * an index. It moves back when nearly all of it has gone, and the index is freed. If what is left
 * is still deep, its walks soon make a new and smaller one.
 */
#ifndef MB_PROBE_UCX_ENGINE_H
#define MB_PROBE_UCX_ENGINE_H

#include "match/masked.h"

/* A lookup costs about as much as this walk, and looking through all of UCX's buckets as that. */
enum { MB_UCX_FREE_WALK = 16, MB_UCX_WALK_BEFORE_INDEXING = 1024 };

/* An index is freed at this fraction of its peak, so indexing the rest again adds about 3%. */
enum { MB_UCX_SHRINKAGE_BEFORE_RELEASE = 32 };

typedef struct {
    bool is_engaged; /* it has an index, or the next search makes one */
    uint64_t excess; /* entries examined beyond the free walk */
    mb_matcher_t *index;
    size_t entries, most_entries; /* of that index */
} mb_ucx_queue_t;

/* A member of UCX's ucp_tag_match_t. */
typedef struct {
    mb_ucx_queue_t queues[MB_QUEUE_COUNT];
    mb_match_entry_t *found; /* by the latest search of the unexpected queue's index */
    uint32_t wildcard_walk;  /* the entries examined by the latest search beside a wildcard */
} mb_ucx_engine_t;

/*
 * Also a member, and the last: the messages matched in software, by the low bits of their context.
 * Counting all of them costs less than asking whether anyone wants to know. Only the pages of the
 * contexts in use are ever touched.
 */
typedef uint32_t mb_ucx_arrivals_t[UINT16_MAX + 1];

#pragma GCC visibility push(hidden)

/*
 * A worker makes a connection, so this process really uses UCX. Ends the process if its variables
 * name an engine that UCX does not have, and otherwise tells the profile.
 */
void mb_ucx_worker_connects(const void *queues);

void mb_ucx_engine_start(mb_ucx_engine_t *engine);

/* UCX's own search has examined more entries than the free walk. */
__attribute__((cold)) void mb_ucx_engine_note_walk(mb_ucx_queue_t *queue, uint32_t depth);

/* The queue is back in UCX's own lists. */
void mb_ucx_engine_release(mb_ucx_queue_t *queue);

/* For the rest of this process's life. Where the engine was chosen, it says why, once. */
void mb_ucx_engine_stand_down(const char *reason);

#pragma GCC visibility pop

#endif
