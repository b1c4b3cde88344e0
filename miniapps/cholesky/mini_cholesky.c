/*
 * Tiled Cholesky factorisation with OpenMP tasks. The matrix is the covariance of a first-order
 * autoregressive process with uneven scales, whose factor is known entry by entry.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cholesky/cholesky.h"

enum { MAX_ORDER = 1 << 24, MAX_TILE = 8192, MAX_TILES = 8192, BYTES_FOR_EACH_REQUEST = 1024 };

static const double ERROR_LIMIT = 1e-7;

typedef struct {
    uint64_t order, tile, threads;
} config_t;

typedef struct {
    mb_tiled_t matrix;
    int64_t order;
    double *correlations; /* by distance from the diagonal */
} state_t;

static const mb_option_t options[] = {
    {"matrix", MB_OPT_COUNT, offsetof(config_t, order), "2048", .param = "matrix", .min = 1,
     .max = MAX_ORDER, .help = "rows of the matrix"},
    {"tile", MB_OPT_COUNT, offsetof(config_t, tile), "32", .param = "tile", .min = 1,
     .max = MAX_TILE, .help = "rows of a tile; the last tiles are padded"},
    MB_APP_THREADS_OPTION(config_t),
    {0},
};

static mb_tiled_t find_layout(const mb_case_t *c) {
    const config_t *config = c->config;
    int ranks = c->ranks == 0 ? 1 : c->ranks, rows = (int)sqrt(ranks);
    while (ranks % rows != 0) {
        rows--;
    }
    return (mb_tiled_t){
        .tile_side = (int)config->tile,
        .tile_count = (int)((config->order + config->tile - 1) / config->tile),
        .rank = c->rank,
        .rank_rows = ranks / rows,
        .rank_columns = rows,
        .threads = (int)config->threads,
    };
}

static mb_status_t validate(mb_case_t *c) {
    const config_t *config = c->config;
    mb_tiled_t layout = find_layout(c);
    if (layout.tile_count > MAX_TILES) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--matrix %" PRIu64 " is %d tiles across, and the limit is %d; raise --tile",
                       config->order, layout.tile_count, MAX_TILES);
    }
    if (layout.tile_count < layout.rank_rows || config->tile > config->order) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--tile %" PRIu64 " is too large: --matrix %" PRIu64
                       " must hold a tile for each of %d rows of ranks",
                       config->tile, config->order, layout.rank_rows);
    }
    mb_case_name_ranks(c);
    json_object_set_new(c->facts, "tiles", json_integer(mb_tile_number(layout.tile_count, 0)));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    mb_tiled_t layout = find_layout(c);
    uint64_t tiles = (uint64_t)mb_tile_number(layout.tile_count, 0);
    /* A rank keeps the rows of tiles that its own row and column of ranks work on. */
    double share = fmin(1, 1.0 / layout.rank_rows + 1.0 / layout.rank_columns);
    uint64_t kept = (uint64_t)(share * (double)tiles) + 2 * (uint64_t)layout.tile_count;
    needs->threads = config->threads;
    needs->largest_tag = tiles - 1;
    needs->bytes = kept * (config->tile * config->tile * sizeof(double) + BYTES_FOR_EACH_REQUEST) +
                   tiles * sizeof(mb_tile_t);
}

static void allocate_tile(mb_tiled_t *matrix, int row, int column, int ranks) {
    mb_tile_t *tile = mb_tile_at(matrix, row, column);
    bool is_mine = mb_tile_owner(matrix, row, column) == matrix->rank;
    tile->receive = MPI_REQUEST_NULL;
    if (is_mine || mb_tile_is_read_by(matrix, row, column, matrix->rank)) {
        size_t side = (size_t)matrix->tile_side;
        tile->values = mb_app_allocate(side * side, sizeof(double));
    }
    for (int rank = 0; is_mine && rank < ranks; rank++) {
        tile->send_count += rank != matrix->rank && mb_tile_is_read_by(matrix, row, column, rank);
    }
    if (tile->send_count > 0) {
        tile->sends = mb_app_allocate((size_t)tile->send_count, sizeof(MPI_Request));
    }
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state = mb_app_allocate(1, sizeof *state);
    mb_tiled_t *matrix = &state->matrix;
    *matrix = find_layout(c);
    matrix->comm = mb_case_comms(c)[0];
    matrix->tiles =
        mb_app_allocate((size_t)mb_tile_number(matrix->tile_count, 0), sizeof(mb_tile_t));
    matrix->seconds_sending = mb_app_allocate(config->threads, sizeof(double));
    for (int row = 0; row < matrix->tile_count; row++) {
        for (int column = 0; column <= row; column++) {
            allocate_tile(matrix, row, column, c->ranks);
        }
        mb_note_progress();
    }
    /* So slow a decay that every tile matters to the answer. */
    state->order = (int64_t)config->order;
    state->correlations = mb_app_allocate(config->order + 1, sizeof(double));
    for (int64_t distance = 0; distance <= state->order; distance++) {
        state->correlations[distance] = exp(-(double)distance / (double)state->order);
    }
    mb_kernels_use_one_thread();
    json_object_set_new(c->observed, "blas", mb_kernels_name_library());
    return MB_OK;
}

static double find_scale(int64_t row) {
    return 1 + (double)(row % 101) / 101;
}

/* On or below the diagonal. The padding is an identity matrix, and so is its factor. */
static double find_entry(const state_t *state, int64_t row, int64_t column, bool of_factor) {
    if (row >= state->order) {
        return row == column;
    }
    double innovation = column == 0 ? 1 : sqrt(1 - state->correlations[1] * state->correlations[1]);
    return find_scale(row) * state->correlations[row - column] *
           (of_factor ? innovation : find_scale(column));
}

static void fill_tile(const state_t *state, int tile_row, int tile_column) {
    const mb_tiled_t *matrix = &state->matrix;
    double *values = mb_tile_at(matrix, tile_row, tile_column)->values;
    bool is_mine = mb_tile_owner(matrix, tile_row, tile_column) == matrix->rank;
    int64_t side = matrix->tile_side;
    for (int64_t at = 0; values != NULL && at < side * side; at++) {
        int64_t row = tile_row * side + at % side, column = tile_column * side + at / side;
        values[at] = !is_mine ? NAN : row < column ? 0 : find_entry(state, row, column, false);
    }
}

static void prepare(mb_case_t *c) {
    state_t *state = c->state;
    state->matrix.broke_down = false;
#pragma omp parallel for num_threads(state->matrix.threads) schedule(dynamic)
    for (int row = 0; row < state->matrix.tile_count; row++) {
        for (int column = 0; column <= row; column++) {
            fill_tile(state, row, column);
        }
        mb_note_progress();
    }
}

static void trial(mb_case_t *c) {
    state_t *state = c->state;
    mb_app_start(c, &state->matrix.clock);
    mb_tiled_factor(&state->matrix);
    mb_app_stop(c, &state->matrix.clock);
}

/* Returns the largest error, and adds the factor's entries to `sum`. */
static double check_tile(const state_t *state, int tile_row, int tile_column, double *sum) {
    const double *values = mb_tile_at(&state->matrix, tile_row, tile_column)->values;
    int64_t side = state->matrix.tile_side;
    double error = 0;
    for (int64_t at = 0; at < side * side; at++) {
        int64_t row = tile_row * side + at % side, column = tile_column * side + at / side;
        if (row >= column && row < state->order) {
            error = fmax(error, fabs(values[at] - find_entry(state, row, column, true)));
            *sum += values[at];
        }
    }
    return error;
}

static mb_status_t verify(mb_case_t *c) {
    const state_t *state = c->state;
    const mb_tiled_t *matrix = &state->matrix;
    double error = matrix->broke_down ? INFINITY : 0, sum = 0;
    for (int row = 0; row < matrix->tile_count; row++) {
        for (int column = 0; column <= row; column++) {
            if (mb_tile_owner(matrix, row, column) == matrix->rank) {
                error = fmax(error, check_tile(state, row, column, &sum));
            }
        }
        mb_note_progress();
    }
    mb_app_sum(NULL, &sum, 1);
    error = mb_app_max(isnan(sum) ? NAN : error); /* fmax drops what is not a number */
    mb_app_observe(c, "answer", sum);
    mb_app_observe(c, "error", error);
    if (error > ERROR_LIMIT) {
        return MB_FAIL(&c->error, MB_FAILED, "wrong answer: the factor is off by %.3g", error);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    for (int i = 0; i < mb_tile_number(state->matrix.tile_count, 0); i++) {
        free(state->matrix.tiles[i].values);
        free(state->matrix.tiles[i].sends);
    }
    free(state->matrix.tiles);
    free(state->matrix.seconds_sending);
    free(state->correlations);
    free(state);
}

static const mb_benchmark_t mini_cholesky = {
    .name = "mini_cholesky",
    .summary = "Tiled Cholesky factorisation with OpenMP tasks, and many tagged tiles in flight.",
    MB_APP_DESCRIPTION,
    .options = options,
    .config_size = sizeof(config_t),
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&mini_cholesky, argc, argv);
}
