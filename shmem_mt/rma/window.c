#include "window.h"

#include <stdlib.h>

#include "matchbench/job.h"

enum { PAGE = 4096 };

const char *const mb_sync_names[] = {"lock-all", "fence", "lock", "pscw", NULL};
const int mb_smb_syncs[] = {MB_SYNC_FENCE, MB_SYNC_LOCK, MB_SYNC_PSCW, MB_SYNC_LOCK_ALL, -1};

uint64_t mb_window_count_runtime_bytes(uint64_t bytes, int ranks) {
    (void)bytes, (void)ranks;
    return 0;
}

static void make_groups(MPI_Comm comm, mb_window_t *window) {
    MPI_Group all;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, window->peers->target_count, window->peers->targets, &window->targets);
    MPI_Group_incl(all, window->peers->origin_count, window->peers->origins, &window->origins);
    MPI_Group_free(&all);
}

static void free_group(MPI_Group *group) {
    if (*group != MPI_GROUP_EMPTY) {
        MPI_Group_free(group);
    }
}

mb_status_t mb_window_open(mb_case_t *c, const mb_window_plan_t *plan, mb_window_t *window) {
    MPI_Comm comm = mb_case_comms(c)[0];
    *window = (mb_window_t){
        .sync = plan->sync,
        .own_lanes = plan->own_lanes,
        .lanes = calloc((size_t)plan->threads, sizeof *window->lanes),
        .local = aligned_alloc(PAGE, (plan->bytes / PAGE + 1) * PAGE),
        .rank = c->rank,
        .peers = plan->peers,
    };
    make_groups(comm, window);
    bool allocated = window->lanes != NULL && window->local != NULL;
    if (!mb_job_min(allocated) || !allocated) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    for (int thread = 0; thread < plan->threads; thread++) {
        mb_lane_t *lane = &window->lanes[thread];
        if (thread > 0 && !plan->own_lanes) {
            *lane = window->lanes[0];
            continue;
        }
        MB_TRY(mb_allocate_window(comm, plan->own_lanes ? plan->lane_bytes[thread] : plan->bytes,
                                  &lane->memory, &lane->win, &c->error));
        window->win_count++;
        lane->flushes = plan->own_lanes && plan->sync == MB_SYNC_LOCK_ALL;
        if (plan->sync == MB_SYNC_LOCK_ALL) {
            MPI_Win_lock_all(0, lane->win);
        }
    }
    return MB_OK;
}

void mb_window_close(mb_window_t *window) {
    for (int i = 0; i < window->win_count; i++) {
        if (window->sync == MB_SYNC_LOCK_ALL) {
            MPI_Win_unlock_all(window->lanes[i].win);
        }
        MPI_Win_free(&window->lanes[i].win);
    }
    if (window->peers != NULL) {
        free_group(&window->targets);
        free_group(&window->origins);
    }
    free(window->lanes);
    free(window->local);
}

char *mb_window_find_memory(const mb_window_t *window, int thread) {
    return window->lanes[thread].memory;
}

void mb_window_open_epochs(const mb_window_t *window) {
    const mb_peers_t *peers = window->peers;
    for (const mb_lane_t *lane = window->lanes; lane < window->lanes + window->win_count; lane++) {
        if (window->sync == MB_SYNC_FENCE) {
            MPI_Win_fence(MPI_MODE_NOPRECEDE, lane->win);
        }
        for (int i = 0; window->sync == MB_SYNC_LOCK && i < peers->target_count; i++) {
            MPI_Win_lock(MPI_LOCK_SHARED, peers->targets[i], 0, lane->win);
        }
        if (window->sync == MB_SYNC_PSCW && peers->origin_count > 0) {
            MPI_Win_post(window->origins, 0, lane->win);
        }
        if (window->sync == MB_SYNC_PSCW && peers->target_count > 0) {
            MPI_Win_start(window->targets, 0, lane->win);
        }
    }
}

void mb_window_close_epochs(const mb_window_t *window) {
    const mb_peers_t *peers = window->peers;
    for (const mb_lane_t *lane = window->lanes; lane < window->lanes + window->win_count; lane++) {
        if (window->sync == MB_SYNC_FENCE) {
            MPI_Win_fence(MPI_MODE_NOSUCCEED, lane->win);
        }
        for (int i = 0; window->sync == MB_SYNC_LOCK && i < peers->target_count; i++) {
            MPI_Win_unlock(peers->targets[i], lane->win);
        }
        if (window->sync == MB_SYNC_PSCW && peers->target_count > 0) {
            MPI_Win_complete(lane->win);
        }
        if (window->sync == MB_SYNC_PSCW && peers->origin_count > 0) {
            MPI_Win_wait(lane->win);
        }
    }
}

void mb_window_meet(void) {
    MPI_Barrier(mb_control_comm());
}

/* Passive-target epochs leave it to the target to bring its own view of the memory up to date. */
static void synchronise_memory(const mb_window_t *window) {
    for (const mb_lane_t *lane = window->lanes; lane < window->lanes + window->win_count; lane++) {
        if (window->sync == MB_SYNC_LOCK) {
            MPI_Win_lock(MPI_LOCK_SHARED, window->rank, 0, lane->win);
            MPI_Win_sync(lane->win);
            MPI_Win_unlock(window->rank, lane->win);
        } else if (window->sync == MB_SYNC_LOCK_ALL) {
            MPI_Win_sync(lane->win);
        }
    }
}

void mb_window_begin_local(mb_window_t *window) {
    mb_window_meet();
    synchronise_memory(window);
}

void mb_window_end_local(mb_window_t *window) {
    synchronise_memory(window);
    mb_window_meet();
}
