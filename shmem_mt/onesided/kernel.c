/* The timed epochs: begin, every thread moves its share, end. */
#include <omp.h>

#include "matchbench/job.h"
#include "onesided/onesided.h"

/* Constant arguments then cost no branch in the timed loop. */
#define SPECIALISED static inline __attribute__((always_inline))

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

SPECIALISED void move_piece(mb_lane_t lane, int op, bool nonblocking, char *local, size_t offset,
                            size_t bytes, int peer) {
    if (op == MB_OP_PUT) {
        mb_lane_put(lane, local, offset, bytes, peer, nonblocking);
    } else if (op == MB_OP_GET) {
        mb_lane_get(lane, local, offset, bytes, peer, nonblocking);
    }
    for (size_t at = 0; op >= MB_OP_ADD && at < bytes; at += sizeof(uint64_t)) {
        if (op == MB_OP_ADD) {
            mb_lane_add(lane, offset + at, peer);
        } else {
            mb_lane_fetch_add(lane, (void *)(local + at), offset + at, peer);
        }
    }
}

SPECIALISED void move_to_peer(mb_lane_t lane, int op, bool nonblocking, const mb_share_t *share,
                              char *local, size_t step, int peer) {
    size_t from = mb_layout_locate(&share->local, step, 0);
    size_t to = mb_layout_locate(&share->remote, step, 0);
    for (size_t message = 0; message < share->messages; message++) {
        move_piece(lane, op, nonblocking, local + from, to, share->bytes, peer);
        from += share->local.message_stride;
        to += share->remote.message_stride;
    }
}

static void *move_share(void *argument) {
    const mb_worker_t *worker = argument;
    const mb_onesided_t *onesided = worker->onesided;
    const mb_share_t share = worker->share;
    mb_lane_t lane = onesided->window.lanes[worker->index];
    int op = onesided->config->op;
    bool nonblocking = onesided->config->nonblocking;
    bool takes_turns = onesided->threading == MB_THREADS_SERIALIZED;
    if (takes_turns) {
        pthread_mutex_lock(&library_lock);
    }
    for (int step = 0; step < onesided->peers.target_count; step++) {
        move_to_peer(lane, op, nonblocking, &share, onesided->window.local, (size_t)step,
                     onesided->peers.targets[step]);
    }
    mb_lane_complete(lane);
    if (takes_turns) {
        pthread_mutex_unlock(&library_lock);
    }
    return NULL;
}

static void fork_and_join(mb_onesided_t *onesided) {
    mb_worker_t *end = onesided->workers + onesided->config->threads;
    for (mb_worker_t *worker = onesided->workers; worker < end; worker++) {
        if (pthread_create(&worker->forked, &worker->attributes, move_share, worker) != 0) {
            mb_abandon(MB_FAILED, "--fork-join: cannot create a thread");
        }
    }
    for (mb_worker_t *worker = onesided->workers; worker < end; worker++) {
        pthread_join(worker->forked, NULL);
    }
}

/* Every thread of the team calls this. The main one keeps the epochs and the clock. */
static double run_epochs(mb_onesided_t *onesided, int thread, int team) {
    const mb_onesided_config_t *config = onesided->config;
    bool is_origin = onesided->peers.target_count > 0;
    double seconds = 0, started = thread == 0 ? MPI_Wtime() : 0;
    for (uint64_t i = 0; i < config->smb.iterations; i++) {
        if (thread == 0 && onesided->scratch != NULL) {
            mb_smb_clear_caches(&config->smb, onesided->scratch);
            mb_window_meet();
            started = MPI_Wtime();
        }
        if (thread == 0) {
            mb_window_begin(&onesided->window, config->sync);
        }
        if (team > 1) {
#pragma omp barrier
            move_share(&onesided->workers[thread]);
#pragma omp barrier
        } else if (is_origin && config->fork_join) {
            fork_and_join(onesided);
        } else {
            for (uint64_t worker = 0; is_origin && worker < config->threads; worker++) {
                move_share(&onesided->workers[worker]);
            }
        }
        if (thread == 0) {
            mb_window_end(&onesided->window, config->sync);
            seconds += onesided->scratch != NULL ? MPI_Wtime() - started : 0;
            mb_note_progress();
        }
    }
    return thread == 0 && onesided->scratch == NULL ? MPI_Wtime() - started : seconds;
}

/* One thread, one peer and the first sync: an epoch can be so short that every branch shows. */
SPECIALISED double stream_alone(const mb_onesided_t *onesided, int op, bool nonblocking) {
    const mb_window_t *window = &onesided->window;
    const mb_lane_t lane = window->lanes[0];
    size_t size = onesided->work.size, total = size * onesided->work.messages;
    char *local = window->local;
    int peer = onesided->peers.targets[0];
    double started = MPI_Wtime();
    for (uint64_t left = onesided->config->smb.iterations; left > 0; left--) {
        for (size_t at = 0; at < total; at += size) {
            move_piece(lane, op, nonblocking, local + at, at, size, peer);
        }
        mb_lane_finish_alone(lane, peer);
        mb_note_progress();
    }
    return MPI_Wtime() - started;
}

static double choose_stream(const mb_onesided_t *onesided) {
    const mb_onesided_config_t *config = onesided->config;
    if (config->nonblocking || config->op >= MB_OP_ADD) {
        return stream_alone(onesided, config->op, config->nonblocking);
    }
    return config->op == MB_OP_PUT ? stream_alone(onesided, MB_OP_PUT, false)
                                   : stream_alone(onesided, MB_OP_GET, false);
}

double mb_onesided_run(mb_onesided_t *onesided) {
    const mb_onesided_config_t *config = onesided->config;
    bool is_origin = onesided->peers.target_count > 0;
    bool has_team = is_origin && config->threads > 1 && !config->fork_join &&
                    onesided->threading != MB_THREADS_FUNNELED;
    bool streams_alone = is_origin && config->threads == 1 && !config->fork_join &&
                         config->splits_messages && config->sync == 0;
    double seconds = 0;
#pragma omp parallel num_threads(has_team ? (int)config->threads : 1)
    {
#pragma omp barrier
        int thread = omp_get_thread_num();
        if (thread == 0) {
            mb_window_meet();
            seconds = streams_alone ? choose_stream(onesided)
                                    : run_epochs(onesided, 0, omp_get_num_threads());
        } else {
            run_epochs(onesided, thread, omp_get_num_threads());
        }
    }
    return seconds;
}
