/*
 * What a one-sided model must supply. Each has a window.h that includes this file and defines the
 * types and the inline calls, so the kernels reach the library with no indirection:
 *
 *     mb_lane_t                          one thread's way to the library: a context or a window
 *     mb_lane_put, mb_lane_get           may return early only where `nonblocking` is set, or
 *     mb_lane_add, mb_lane_fetch_add       where the model knows no other way
 *     mb_lane_complete                   the part of completion that falls to the lane's thread
 *     mb_window_begin, mb_window_end     the rest, on the main thread, around each epoch
 *     mb_lane_finish_alone               all of the first sync, for one thread and one peer
 */
#ifndef MB_ONESIDED_MODEL_H
#define MB_ONESIDED_MODEL_H

#include "smb/smb.h"

typedef struct mb_window mb_window_t;

typedef struct {
    int sync; /* a position in mb_sync_names; the first involves the origin alone */
    bool own_lanes;
    int threads;
    const mb_peers_t *peers;
    uint64_t bytes;             /* that others reach, and as many again of local memory */
    const uint64_t *lane_bytes; /* for each thread; they add up to `bytes` */
} mb_window_plan_t;

extern const char *const mb_sync_names[];

/* For each of SMB's numbers after -r, a position in mb_sync_names; then -1. */
extern const int mb_smb_syncs[];

/* Of the runtime's own heap. Saturates. */
uint64_t mb_window_count_runtime_bytes(uint64_t bytes, int ranks);

/* Collective. Close the window whatever this returns. */
mb_status_t mb_window_open(mb_case_t *c, const mb_window_plan_t *plan, mb_window_t *window);
void mb_window_close(mb_window_t *window);

/* This rank's memory behind a thread's lane. */
char *mb_window_find_memory(const mb_window_t *window, int thread);

/* Collective. Bracket a rank's loads and stores of that memory. The first serves other ranks. */
void mb_window_begin_local(mb_window_t *window);
void mb_window_end_local(mb_window_t *window);

/* Collective. A barrier that serves other ranks' operations while it waits. */
void mb_window_meet(void);

/* The yardstick for --bare: nothing but the library's calls, sharing no loop with the kernels. */
double mb_window_run_bare(mb_window_t *window, bool puts, size_t size, size_t messages,
                          uint64_t iterations);

#endif
