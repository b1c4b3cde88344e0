/* A characteristics sweep with boundary-flux exchange, in the style of SimpleMOC. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "moc/moc.h"

enum { PIN_PITCH = 3, MOST_OF_EACH = 4096 };

static const double BALANCE_LIMIT = 1e-9, HANDOVER_LIMIT = 1e-11;

typedef struct {
    mb_moc_t moc;
    bool has_converged;
} state_t;

static const mb_option_t options[] = {
    MB_GRID_OPTIONS("16x16x16"),
    {"groups", MB_OPT_COUNT, offsetof(mb_moc_config_t, groups), "16", .param = "groups", .min = 1,
     .max = MOST_OF_EACH, .help = "energy groups"},
    {"angles", MB_OPT_COUNT, offsetof(mb_moc_config_t, angles), "8", .param = "angles", .min = 1,
     .max = MOST_OF_EACH, .help = "slopes of the tracks; threads divide groups times angles"},
    {"max-sweeps", MB_OPT_COUNT, offsetof(mb_moc_config_t, max_sweeps), "1000", .min = 1,
     .help = "a solve that needs more has failed"},
    MB_EXCHANGE_OPTIONS,
    {0},
};

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_moc_config_t *config = c->config;
    mb_block_t block = mb_block_find(c);
    uint64_t cells = mb_count_cells(block.largest, 0), tracks = 0;
    for (int axis = 0; axis < 3; axis++) {
        tracks += block.ranks[axis] == 1 ? 0 : 2 * cells / (uint64_t)block.largest[axis];
    }
    /* Padding adds less than a beam for each thread. */
    uint64_t threads = config->exchange.grid.threads;
    uint64_t doubles = tracks * (config->groups * config->angles + threads);
    needs->bytes = (cells * (3 * config->groups + threads + 1) + doubles) * sizeof(double);
    mb_exchange_state_needs(c, doubles, needs);
}

/* Fuel pins run along the last axis, in a lattice that no rank boundary lines up with. */
static void place_materials(mb_moc_t *moc) {
    const mb_block_t *block = &moc->block;
    for (int64_t cell = 0; cell < (int64_t)moc->cells; cell++) {
        int64_t x = block->first[0] + cell % block->sides[0];
        int64_t y = block->first[1] + cell / block->sides[0] % block->sides[1];
        moc->materials[cell] = x % PIN_PITCH == 0 && y % PIN_PITCH != 2;
    }
}

static void find_links(mb_moc_t *moc) {
    for (int face = 0; face < MB_MOC_FACES; face++) {
        int step[3] = {0, 0, 0};
        step[face / 2] = face % 2 == 0 ? -1 : 1;
        int peer = mb_block_find_neighbour(&moc->block, step, false);
        if (peer >= 0) {
            size_t part_size =
                moc->cells / (size_t)moc->block.sides[face / 2] * (size_t)moc->beams_in_part;
            moc->links[face] = &moc->exchange.links[moc->exchange.link_count++];
            *moc->links[face] = (mb_link_t){peer, moc->parts, part_size};
            moc->incoming[face] = mb_app_allocate((size_t)moc->parts * part_size, sizeof(double));
        }
    }
}

static mb_status_t setup(mb_case_t *c) {
    const mb_moc_config_t *config = c->config;
    state_t *state = c->state = mb_app_allocate(1, sizeof *state);
    mb_moc_t *moc = &state->moc;
    moc->block = mb_block_find(c);
    moc->cells = mb_count_cells(moc->block.sides, 0);
    moc->threads = (int)config->exchange.grid.threads;
    moc->groups = (int)config->groups;
    moc->angles = (int)config->angles;
    int beams = moc->groups * moc->angles;
    moc->beams_in_part = (beams + moc->threads - 1) / moc->threads;
    moc->parts = (beams + moc->beams_in_part - 1) / moc->beams_in_part;
    if (moc->parts < moc->threads) {
        mb_case_warn(c, "%d groups times angles leave %d of the %d threads without work", beams,
                     moc->threads - moc->parts, moc->threads);
    }
    moc->materials = mb_app_allocate(moc->cells, 1);
    moc->flux = mb_app_allocate(config->groups * moc->cells, sizeof(double));
    moc->tally = mb_app_allocate(config->groups * moc->cells, sizeof(double));
    moc->emission = mb_app_allocate(config->groups * moc->cells, sizeof(double));
    moc->scratch = mb_app_allocate((size_t)moc->parts * moc->cells, sizeof(double));
    moc->locks = mb_app_allocate(config->groups, sizeof(omp_lock_t));
    for (int group = 0; group < moc->groups; group++) {
        omp_init_lock(&moc->locks[group]);
    }
    place_materials(moc);
    find_links(moc);
    return mb_exchange_open(c, &moc->exchange, &moc->clock);
}

static void trial(mb_case_t *c) {
    const mb_moc_config_t *config = c->config;
    state_t *state = c->state;
    mb_exchange_start_run(c, &state->moc.exchange);
    state->has_converged = mb_moc_solve(&state->moc, config->max_sweeps);
    mb_app_stop(c, &state->moc.clock);
}

static mb_status_t verify(mb_case_t *c) {
    state_t *state = c->state;
    double *totals = state->moc.totals;
    mb_app_sum(NULL, totals, MB_MOC_TOTALS);
    double imbalance =
        fabs(1 - (totals[MB_MOC_ABSORBED] + totals[MB_MOC_LEAKED]) / totals[MB_MOC_BORN]);
    mb_app_observe(c, "answer", totals[MB_MOC_FLUX]);
    mb_app_observe(c, "iterations", (double)state->moc.sweeps);
    mb_app_observe(c, "error", imbalance);
    /* Later sweeps would heal a lost message, so every sweep's currents are added up. */
    double lost = totals[MB_MOC_SENT] - totals[MB_MOC_RECEIVED];
    if (!(fabs(lost) <= HANDOVER_LIMIT * totals[MB_MOC_SENT])) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: the ranks sent a current of %.12g but received %.12g",
                       totals[MB_MOC_SENT], totals[MB_MOC_RECEIVED]);
    }
    if (!state->has_converged) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "the solve did not converge: the flux changed by %.3g in sweep %" PRIu64
                       " (--max-sweeps)",
                       state->moc.change, state->moc.sweeps);
    }
    if (!(imbalance <= BALANCE_LIMIT)) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: absorption and leakage miss the births by %.3g", imbalance);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    mb_moc_t *moc = &state->moc;
    mb_exchange_close(&moc->exchange);
    for (int face = 0; face < MB_MOC_FACES; face++) {
        free(moc->incoming[face]);
    }
    for (int group = 0; group < moc->groups; group++) {
        omp_destroy_lock(&moc->locks[group]);
    }
    free(moc->materials);
    free(moc->flux);
    free(moc->tally);
    free(moc->emission);
    free(moc->scratch);
    free(moc->locks);
    free(state);
}

static const mb_benchmark_t mini_moc = {
    .name = "mini_moc",
    .summary = "A characteristics sweep with boundary-flux exchange, in the style of SimpleMOC.",
    MB_APP_DESCRIPTION,
    .runtime = MB_EXCHANGE_RUNTIME,
    .options = options,
    .config_size = sizeof(mb_moc_config_t),
    .validate = mb_exchange_validate,
    .state_needs = state_needs,
    .setup = setup,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&mini_moc, argc, argv);
}
