/* Particle transport with irregular exchanges, in the style of Quicksilver. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "matchbench/statistics.h"
#include "particles/particles.h"

enum { CHUNK = 64, COPIES_OF_EACH = 6, BYTES_FOR_EACH_SEND = 1024, DEVIATIONS = 7 };
enum { FOR_THREADS, QUICKSILVER };
enum { MOST_NEIGHBOURS = 26 };

typedef struct {
    mb_grid_config_t grid;
    uint64_t particles, steps, batch;
    int queues;
} config_t;

typedef struct {
    mb_block_t block;
    int threads;
    size_t chunk; /* particles that a thread takes at once; a small vault must reach every thread */
    mb_mail_t *mail; /* one of these two, as --queues says */
    mb_vaults_t *vaults;
    mb_particles_t flying;
    mb_particles_t *survivors; /* of this step, for each thread */
    mb_clock_t clock;
    double born, alive, unaccounted; /* on all ranks */
} state_t;

static const char *const queue_names[] = {"threads", "quicksilver", NULL};

static const mb_option_t options[] = {
    MB_GRID_OPTIONS("16x16x16"),
    {"particles", MB_OPT_COUNT, offsetof(config_t, particles), "16", .param = "particles", .min = 1,
     .max = 1 << 24, .help = "born in each cell"},
    {"steps", MB_OPT_COUNT, offsetof(config_t, steps), "5", .param = "steps", .min = 1,
     .max = 1000000, .help = "time steps, in each of which a particle flies 4 cells' widths"},
    {"batch", MB_OPT_COUNT, offsetof(config_t, batch), "32", .param = "batch", .min = 1,
     .max = 1 << 20, .help = "particles that fill a message, or a vault"},
    /* The plain value is not the default: stored records without this param had those queues. */
    {"queues", MB_OPT_CHOICE, offsetof(config_t, queues), "quicksilver", .param = "queues",
     .choices = queue_names, .traits = {.plain = "threads", .alongside = true},
     .help = "a receive for each wall and thread, or one for each rank around, polled after each "
             "vault of --batch particles"},
    {0},
};

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    mb_block_t block = mb_block_find(c);
    needs->threads = config->grid.threads;
    needs->largest_tag = needs->threads * MB_WALLS - 1;
    uint64_t inboxes = config->queues == QUICKSILVER ? MOST_NEIGHBOURS : needs->threads * MB_WALLS;
    needs->bytes = mb_saturating_add(
        mb_saturating_multiply(mb_count_cells(block.largest, 0) * config->particles,
                               COPIES_OF_EACH * sizeof(mb_particle_t) +
                                   BYTES_FOR_EACH_SEND / config->batch),
        inboxes * config->batch * sizeof(mb_particle_t));
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state = mb_app_allocate(1, sizeof *state);
    state->block = mb_block_find(c);
    state->threads = (int)config->grid.threads;
    state->survivors = mb_app_allocate(config->grid.threads, sizeof(mb_particles_t));
    state->chunk =
        config->queues == QUICKSILVER ? config->batch / config->grid.threads / 4 + 1 : CHUNK;
    MPI_Comm comm = mb_case_comms(c)[0];
    if (config->queues == QUICKSILVER) {
        state->vaults = mb_vaults_open(&state->block, comm, state->threads, config->batch);
    } else {
        state->mail = mb_mail_open(&state->block, comm, state->threads, config->batch);
    }
    return MB_OK;
}

static uint64_t number_cell(const mb_block_t *block, const int64_t cell[3]) {
    return (uint64_t)((cell[2] * block->whole[1] + cell[1]) * block->whole[0] + cell[0]);
}

static void prepare(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    const mb_block_t *block = &state->block;
    state->flying.count = 0;
    for (int64_t at = 0; at < (int64_t)mb_count_cells(block->sides, 0); at++) {
        int64_t cell[3] = {block->first[0] + at % block->sides[0],
                           block->first[1] + at / block->sides[0] % block->sides[1],
                           block->first[2] + at / block->sides[0] / block->sides[1]};
        uint64_t first = mb_mix64(c->seed) + number_cell(block, cell) * config->particles;
        for (uint64_t i = 0; i < config->particles; i++) {
            mb_particle_t particle = mb_particle_create(cell, first + i);
            mb_particles_add(&state->flying, &particle, 1);
        }
        mb_note_progress();
    }
    state->born = (double)state->flying.count;
    mb_app_sum(NULL, &state->born, 1);
    state->alive = state->born;
    state->unaccounted = 0;
}

/* Takes that many off the end of those that fly, and returns how many were absorbed. */
static double track_last(state_t *state, size_t count) {
    size_t first = state->flying.count - count;
    double absorbed = 0;
#pragma omp parallel num_threads(state->threads) reduction(+ : absorbed)
    {
        int thread = omp_get_thread_num();
        mb_particles_t survivors = state->survivors[thread]; /* off the shared cache line */
#pragma omp for schedule(dynamic, state->chunk) nowait
        for (size_t i = first; i < state->flying.count; i++) {
            mb_particle_t *particle = &state->flying.items[i];
            int end = mb_particle_track(particle, &state->block);
            if (end == MB_ABSORBED) {
                absorbed++;
            } else if (end == MB_AT_CENSUS) {
                mb_particles_add(&survivors, particle, 1);
            } else if (state->vaults != NULL) {
                mb_vaults_post(state->vaults, thread, end, particle);
            } else {
                mb_mail_post(state->mail, thread, end, particle);
            }
        }
        if (state->mail != NULL) {
            mb_mail_flush(state->mail, thread);
        }
        state->survivors[thread] = survivors;
    }
    state->flying.count = first;
    if (count > 0) { /* a rank that only waits for a lost message must look stuck */
        mb_note_progress();
    }
    return absorbed;
}

/* These two run until no particle flies on any rank, and return how many this rank absorbed. */
static double track_with_mail(state_t *state) {
    double absorbed = 0;
    do {
        absorbed += track_last(state, state->flying.count);
    } while (mb_mail_receive(state->mail, &state->flying, &state->clock));
    return absorbed;
}

static double track_in_vaults(state_t *state, size_t size) {
    double absorbed = 0;
    mb_vaults_begin_step(state->vaults, &state->clock);
    do {
        /* The ranks meet after as many vaults as each held at the start, and at least one. */
        for (size_t left = state->flying.count / size + 1; left > 0; left--) {
            absorbed += track_last(state, state->flying.count < size ? state->flying.count : size);
            mb_vaults_trade(state->vaults, &state->flying, &state->clock);
        }
    } while (!mb_vaults_end_step(state->vaults, state->flying.count, &state->clock));
    return absorbed;
}

static void take_step(state_t *state, size_t batch) {
    enum { ABSORBED, SURVIVED };
    double counts[2] = {0, 0};
    for (size_t i = 0; i < state->flying.count; i++) {
        state->flying.items[i].path_left = MB_STEP_LENGTH;
    }
    counts[ABSORBED] =
        state->vaults != NULL ? track_in_vaults(state, batch) : track_with_mail(state);
    for (int thread = 0; thread < state->threads; thread++) {
        mb_particles_add(&state->flying, state->survivors[thread].items,
                         state->survivors[thread].count);
        state->survivors[thread].count = 0;
    }
    counts[SURVIVED] = (double)state->flying.count;
    /* This also keeps the next step's batches from a rank that is still in this one. */
    mb_app_sum(&state->clock, counts, 2);
    state->unaccounted += fabs(state->alive - counts[ABSORBED] - counts[SURVIVED]);
    state->alive = counts[SURVIVED];
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    mb_app_start(c, &state->clock);
    for (uint64_t step = 0; step < config->steps; step++) {
        take_step(state, config->batch);
    }
    mb_app_stop(c, &state->clock);
}

static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    double fingerprint = 0; /* of where the survivors are; whole numbers add up in any order */
    for (size_t i = 0; i < state->flying.count; i++) {
        fingerprint +=
            (double)(mb_mix64(number_cell(&state->block, state->flying.items[i].cell)) % 1024);
    }
    mb_app_sum(NULL, &fingerprint, 1);
    mb_app_observe(c, "answer", fingerprint);
    mb_app_observe(c, "survivors", state->alive);
    if (state->unaccounted != 0) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: %.0f of %.0f particles were neither absorbed nor counted",
                       state->unaccounted, state->born);
    }
    double chance = exp(-MB_ABSORPTION * MB_STEP_LENGTH * (double)config->steps);
    double expected = state->born * chance;
    if (fabs(state->alive - expected) > DEVIATIONS * (1 + sqrt(expected * (1 - chance)))) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: %.0f particles survived, where attenuation leaves %.0f",
                       state->alive, expected);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state->vaults != NULL) {
        mb_vaults_close(state->vaults);
    } else {
        mb_mail_close(state->mail);
    }
    for (int thread = 0; thread < state->threads; thread++) {
        free(state->survivors[thread].items);
    }
    free(state->survivors);
    free(state->flying.items);
    free(state);
}

static const mb_benchmark_t mini_particles = {
    .name = "mini_particles",
    .summary = "Particle transport with irregular exchanges, in the style of Quicksilver.",
    MB_APP_DESCRIPTION,
    .options = options,
    .config_size = sizeof(config_t),
    .validate = mb_block_validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&mini_particles, argc, argv);
}
