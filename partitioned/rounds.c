#include "rounds.h"

#include <math.h>
#include <omp.h>
#include <time.h>

#include "matchbench/payload.h"

enum { CLOCK_EXCHANGES = 20 };

/* A sleep ends late, so the thread that ends last spins for this long. */
#define WAKING_SECONDS 3e-4

static void compute_until(double deadline, double spinning_seconds) {
    double left = deadline - MPI_Wtime() - spinning_seconds;
    if (left > 0) {
        nanosleep(&(struct timespec){(time_t)left, (long)(1e9 * fmod(left, 1))}, NULL);
    }
    while (MPI_Wtime() < deadline) {
    }
}

typedef struct {
    /* When it was due, not when a thread next got a CPU: a late start must not hide a transfer. */
    double compute_ended;
    double last_ready_call;
    double acknowledged;
} moments_t;

static moments_t compute_and_send(const mb_rounds_t *state, const mb_mode_t *mode,
                                  mb_link_end_t *end) {
    const mb_partitioned_config_t *config = end->config;
    const double compute = config->compute_ms / 1e3;
    double started = 0, last_call = 0;
    uint64_t latest = 0;
    for (uint64_t thread = 1; thread < config->threads; thread++) {
        latest = state->delays[thread] > state->delays[latest] ? thread : latest;
    }
#pragma omp parallel num_threads((int)config->threads) reduction(max : last_call)
    {
#pragma omp barrier
#pragma omp single
        started = MPI_Wtime();
        uint64_t thread = (uint64_t)omp_get_thread_num();
        int first = (int)(config->partitions * thread / config->threads);
        int last = (int)(config->partitions * (thread + 1) / config->threads) - 1;
        double spinning = !state->sleeps ? INFINITY : thread == latest ? WAKING_SECONDS : 0;
        compute_until(started + compute + state->delays[thread], spinning);
        for (int partition = first; partition <= last; partition++) {
            last_call = partition == last ? MPI_Wtime() : last_call;
            if (mode->mark_ready != NULL) {
                mode->mark_ready(end, partition);
            }
        }
    }
    mode->end_round(end);
    MPI_Recv(NULL, 0, MPI_CHAR, MB_RECEIVER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
    return (moments_t){started + compute + state->delays[latest], last_call, MPI_Wtime()};
}

static void consume(double seconds) {
    if (seconds > 0) {
        compute_until(MPI_Wtime() + seconds, INFINITY);
    }
}

static void watch_arrivals(mb_rounds_t *state, const mb_mode_t *mode, mb_link_end_t *end,
                           double seconds_for_each) {
    for (int partition = 0; partition < end->partitions; partition++) {
        state->arrivals[partition] = NAN;
    }
    for (int missing = end->partitions; missing > 0;) {
        for (int partition = 0; partition < end->partitions; partition++) {
            if (isnan(state->arrivals[partition]) && mode->has_arrived(end, partition)) {
                state->arrivals[partition] = MPI_Wtime();
                consume(seconds_for_each);
                missing--;
            }
        }
    }
}

static void receive(mb_rounds_t *state, const mb_mode_t *mode, mb_link_end_t *end, bool watches) {
    double work = watches ? 0 : end->config->consume_ms / 1e3;
    bool is_piecemeal = watches || end->config->consume == MB_CONSUME_PARTITIONS;
    if (is_piecemeal) {
        watch_arrivals(state, mode, end, work / end->partitions);
    }
    mode->end_round(end);
    consume(is_piecemeal ? 0 : work);
    MPI_Send(NULL, 0, MPI_CHAR, MB_SENDER, 0, mb_control_comm());
}

/* Returns the sender's moments on both ranks. */
static moments_t run_round(mb_case_t *c, const mb_mode_t *mode, mb_link_end_t *end, bool watches) {
    mb_rounds_t *state = c->state;
    moments_t moments = {0, 0, 0};
    uint64_t key = mb_payload_key(state->rounds++, MB_SENDER, 0);
    (end->sends ? mb_payload_fill : mb_payload_poison)(end->buffer, end->config->size, key);
    mode->begin_round(end);
    MPI_Barrier(mb_control_comm());
    if (end->sends) {
        moments = compute_and_send(state, mode, end);
    } else {
        receive(state, mode, end, watches);
    }
    MPI_Bcast(&moments, 3, MPI_DOUBLE, MB_SENDER, mb_control_comm());
    size_t size = end->config->size;
    size_t damage = end->sends ? size : mb_payload_find_damage(end->buffer, size, key);
    if (damage < size && state->data_status == MB_OK) {
        state->data_status =
            MB_FAIL(&c->error, MB_FAILED, "wrong data at byte %zu, in partition %zu", damage,
                    damage / (size_t)end->share);
    }
    mb_note_progress();
    return moments;
}

/* The sender's clock less the receiver's, from the quickest of several exchanges. */
static double measure_clock_offset(bool sends) {
    double quickest = INFINITY, offset = 0;
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        double theirs = 0, asked = MPI_Wtime();
        if (sends) {
            MPI_Recv(NULL, 0, MPI_CHAR, MB_RECEIVER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
            MPI_Send(&(double){MPI_Wtime()}, 1, MPI_DOUBLE, MB_RECEIVER, 0, mb_control_comm());
            continue;
        }
        MPI_Sendrecv(NULL, 0, MPI_CHAR, MB_SENDER, 0, &theirs, 1, MPI_DOUBLE, MB_SENDER, 0,
                     mb_control_comm(), MPI_STATUS_IGNORE);
        double round_trip = MPI_Wtime() - asked;
        if (round_trip < quickest) {
            quickest = round_trip;
            offset = theirs - (asked + round_trip / 2);
        }
    }
    return offset;
}

double mb_time_round(mb_case_t *c, const mb_mode_t *mode, mb_link_end_t *end) {
    moments_t moments = run_round(c, mode, end, false);
    return moments.acknowledged - moments.compute_ended;
}

double mb_watch_round(mb_case_t *c) {
    mb_rounds_t *state = c->state;
    double offset = measure_clock_offset(state->end.sends);
    double last_call = run_round(c, state->mode, &state->end, true).last_ready_call - offset;
    int early = 0;
    for (int partition = 0; partition < state->end.partitions; partition++) {
        early += state->arrivals[partition] < last_call;
    }
    return (double)early / state->end.partitions;
}
