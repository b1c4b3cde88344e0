#include "window.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096 };

const char *const mb_sync_names[] = {"quiet", "barrier", "lock", NULL};

/* All three of SMB's modes end in a barrier, which includes their fence or quiet. */
const int mb_smb_syncs[] = {MB_SYNC_BARRIER, MB_SYNC_BARRIER, MB_SYNC_BARRIER, -1};

static uint64_t round_to_pages(uint64_t bytes) {
    return mb_saturating_add(bytes, PAGE - 1) / PAGE * PAGE;
}

uint64_t mb_window_count_runtime_bytes(uint64_t bytes, int ranks) {
    return mb_saturating_add(mb_saturating_multiply(round_to_pages(bytes), 2),
                             (uint64_t)ranks * sizeof(long));
}

static int compare_ranks(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

static bool open_lanes(mb_window_t *window, int threads) {
    for (int thread = 0; thread < threads; thread++) {
        window->lanes[thread] = (mb_lane_t){SHMEM_CTX_DEFAULT, window->memory, window->own_lanes};
    }
    bool opened = true;
    if (window->own_lanes && window->target_count > 0) {
#pragma omp parallel num_threads(threads) reduction(&& : opened)
        opened = mb_openshmem_find_own_context(&window->lanes[omp_get_thread_num()].context);
    }
    return opened;
}

mb_status_t mb_window_open(mb_case_t *c, const mb_window_plan_t *plan, mb_window_t *window) {
    void *memory;
    MB_TRY(mb_openshmem_allocate(mb_window_count_runtime_bytes(plan->bytes, c->ranks), &memory,
                                 &c->error));
    window->sync = plan->sync;
    window->own_lanes = plan->own_lanes;
    window->memory = memory;
    window->local = window->memory + round_to_pages(plan->bytes);
    window->locks = (void *)(window->local + round_to_pages(plan->bytes));
    memset(window->locks, 0, (size_t)c->ranks * sizeof(long));
    window->target_count = plan->peers->target_count;
    memcpy(window->targets, plan->peers->targets, sizeof window->targets);
    qsort(window->targets, (size_t)window->target_count, sizeof(int), compare_ranks);
    window->lanes = calloc((size_t)plan->threads, sizeof *window->lanes);
    if (window->lanes == NULL || !open_lanes(window, plan->threads)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "rank %d cannot create %d OpenSHMEM contexts",
                       c->rank, plan->threads);
    }
    return MB_OK;
}

void mb_window_close(mb_window_t *window) {
    if (window->memory != NULL) {
        shmem_free(window->memory);
    }
    free(window->lanes);
}

char *mb_window_find_memory(const mb_window_t *window, int thread) {
    return window->lanes[thread].memory;
}

void mb_window_meet(void) {
    shmem_barrier_all();
}

void mb_window_begin_local(mb_window_t *window) {
    (void)window;
    mb_window_meet();
}

void mb_window_end_local(mb_window_t *window) {
    (void)window;
    mb_window_meet();
}
