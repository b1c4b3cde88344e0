/* The one-sided model on OpenSHMEM. */
#ifndef MB_OPENSHMEM_WINDOW_H
#define MB_OPENSHMEM_WINDOW_H

#include "onesided/model.h"
#include "openshmem/runtime.h"

#define MB_MODEL_PREFIX "shmem"
#define MB_MODEL_TITLE "OpenSHMEM"
#define MB_MODEL_LANE "context"
#define MB_MODEL_IS_BASELINE false
#define MB_MODEL_RUNTIME (&mb_openshmem)
#define MB_MODEL_STREAM_SYNC "quiet"
#define MB_MODEL_RATE_SYNC "barrier"
#define MB_MODEL_HAS_BLOCKING_CALLS 1
#define MB_MODEL_LANES_SHARE_MEMORY 1

enum { MB_SYNC_QUIET, MB_SYNC_BARRIER, MB_SYNC_LOCK };

typedef struct {
    shmem_ctx_t context;
    char *memory;
    bool is_own;
} mb_lane_t;

struct mb_window {
    int sync;
    bool own_lanes;
    mb_lane_t *lanes;
    char *memory, *local;
    long *locks; /* one for each rank */
    int target_count;
    int targets[MB_SMB_MAX_PEERS]; /* ascending, so that taking their locks cannot deadlock */
};

static inline void mb_lane_put(mb_lane_t lane, const char *from, size_t offset, size_t size,
                               int peer, bool nonblocking) {
    if (nonblocking) {
        shmem_ctx_putmem_nbi(lane.context, lane.memory + offset, from, size, peer);
    } else {
        shmem_ctx_putmem(lane.context, lane.memory + offset, from, size, peer);
    }
}

static inline void mb_lane_get(mb_lane_t lane, char *to, size_t offset, size_t size, int peer,
                               bool nonblocking) {
    if (nonblocking) {
        shmem_ctx_getmem_nbi(lane.context, to, lane.memory + offset, size, peer);
    } else {
        shmem_ctx_getmem(lane.context, to, lane.memory + offset, size, peer);
    }
}

static inline void mb_lane_add(mb_lane_t lane, size_t offset, int peer) {
    shmem_ctx_ulong_atomic_add(lane.context, (void *)(lane.memory + offset), 1, peer);
}

static inline void mb_lane_fetch_add(mb_lane_t lane, uint64_t *old, size_t offset, int peer) {
    *old = shmem_ctx_ulong_atomic_fetch_add(lane.context, (void *)(lane.memory + offset), 1, peer);
}

/* Barriers and locks complete only the default context. */
static inline void mb_lane_complete(mb_lane_t lane) {
    if (lane.is_own) {
        shmem_ctx_quiet(lane.context);
    }
}

static inline void mb_lane_finish_alone(mb_lane_t lane, int peer) {
    (void)peer;
    shmem_ctx_quiet(lane.context);
}

static inline void mb_window_begin(const mb_window_t *window, int sync) {
    for (int i = 0; sync == MB_SYNC_LOCK && i < window->target_count; i++) {
        shmem_set_lock(&window->locks[window->targets[i]]);
    }
}

static inline void mb_window_end(const mb_window_t *window, int sync) {
    if (sync == MB_SYNC_BARRIER) {
        shmem_barrier_all();
    } else if (!window->own_lanes) {
        shmem_quiet(); /* Open MPI's shmem_clear_lock leaves this out */
    }
    for (int i = 0; sync == MB_SYNC_LOCK && i < window->target_count; i++) {
        shmem_clear_lock(&window->locks[window->targets[i]]);
    }
}

#endif
