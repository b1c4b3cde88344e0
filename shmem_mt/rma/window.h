/* The one-sided model on MPI RMA. A thread's own lane is a window of its own. */
#ifndef MB_RMA_WINDOW_H
#define MB_RMA_WINDOW_H

#include "onesided/model.h"

#define MB_MODEL_PREFIX "rma"
#define MB_MODEL_TITLE "MPI RMA"
#define MB_MODEL_LANE "window"
#define MB_MODEL_IS_BASELINE true
#define MB_MODEL_RUNTIME NULL
#define MB_MODEL_STREAM_SYNC "lock-all"
#define MB_MODEL_RATE_SYNC "fence"
#define MB_MODEL_HAS_BLOCKING_CALLS 0
#define MB_MODEL_LANES_SHARE_MEMORY 0

enum { MB_SYNC_LOCK_ALL, MB_SYNC_FENCE, MB_SYNC_LOCK, MB_SYNC_PSCW };

typedef struct {
    MPI_Win win;
    char *memory;
    bool flushes;
} mb_lane_t;

struct mb_window {
    int sync;
    bool own_lanes;
    mb_lane_t *lanes;
    int win_count; /* the first lanes hold one each */
    char *local;
    int rank;
    const mb_peers_t *peers;
    MPI_Group targets, origins;
};

static const uint64_t mb_one = 1;

static inline void mb_lane_put(mb_lane_t lane, const char *from, size_t offset, size_t size,
                               int peer, bool nonblocking) {
    (void)nonblocking;
    MPI_Put(from, (int)size, MPI_BYTE, peer, (MPI_Aint)offset, (int)size, MPI_BYTE, lane.win);
}

static inline void mb_lane_get(mb_lane_t lane, char *to, size_t offset, size_t size, int peer,
                               bool nonblocking) {
    (void)nonblocking;
    MPI_Get(to, (int)size, MPI_BYTE, peer, (MPI_Aint)offset, (int)size, MPI_BYTE, lane.win);
}

static inline void mb_lane_add(mb_lane_t lane, size_t offset, int peer) {
    MPI_Accumulate(&mb_one, 1, MPI_UINT64_T, peer, (MPI_Aint)offset, 1, MPI_UINT64_T, MPI_SUM,
                   lane.win);
}

static inline void mb_lane_fetch_add(mb_lane_t lane, uint64_t *old, size_t offset, int peer) {
    MPI_Fetch_and_op(&mb_one, old, MPI_UINT64_T, peer, (MPI_Aint)offset, MPI_SUM, lane.win);
}

static inline void mb_lane_complete(mb_lane_t lane) {
    if (lane.flushes) {
        MPI_Win_flush_all(lane.win);
    }
}

static inline void mb_lane_finish_alone(mb_lane_t lane, int peer) {
    MPI_Win_flush(peer, lane.win);
}

void mb_window_open_epochs(const mb_window_t *window);
void mb_window_close_epochs(const mb_window_t *window);

static inline void mb_window_begin(const mb_window_t *window, int sync) {
    if (sync != MB_SYNC_LOCK_ALL) {
        mb_window_open_epochs(window);
    }
}

static inline void mb_window_end(const mb_window_t *window, int sync) {
    if (sync != MB_SYNC_LOCK_ALL) {
        mb_window_close_epochs(window);
        return;
    }
    for (int i = 0; !window->own_lanes && i < window->peers->target_count; i++) {
        MPI_Win_flush(window->peers->targets[i], window->lanes[0].win);
    }
}

#endif
