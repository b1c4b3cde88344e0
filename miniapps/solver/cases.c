/* The options, memory and checks of the two programs that share the solver. */
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "solver/solver.h"

enum { VECTORS = 5 };

static const double RESIDUAL_LIMIT = 1e-10, ERROR_LIMIT = 1e-7;

const mb_option_t mb_solver_options[] = {
    MB_GRID_OPTIONS("32x32x32"),
    {"max-iterations", MB_OPT_COUNT, offsetof(mb_solver_config_t, max_iterations), "10000",
     .min = 1, .help = "a solve that needs more has failed"},
    {"iterations", MB_OPT_COUNT, offsetof(mb_solver_config_t, iterations), "0",
     .param = "iterations", .traits = {.plain = "0"},
     .help = "time exactly this many, and the solve alone; 0 runs until it converges"},
    {"send-after-join", MB_OPT_FLAG, offsetof(mb_solver_config_t, sends_after_join),
     .param = "send_after_join", .traits = {.alongside = true},
     .help = "no thread sends until all have computed, so nothing leaves early"},
    MB_EXCHANGE_OPTIONS,
    {0},
};

void mb_solver_state_needs(const mb_case_t *c, mb_needs_t *needs) {
    mb_block_t block = mb_block_find(c);
    uint64_t padded = mb_count_cells(block.largest, 2);
    needs->bytes =
        padded * (MB_STENCIL * (sizeof(double) + sizeof(int32_t)) + VECTORS * sizeof(double));
    /* Padding less than doubles a link. */
    mb_exchange_state_needs(c, 2 * (padded - mb_count_cells(block.largest, 0)), needs);
}

void mb_solver_find_point(const mb_solver_t *solver, size_t row, int64_t point[3]) {
    for (int axis = 0; axis < 3; row /= (size_t)solver->block.sides[axis++]) {
        point[axis] =
            solver->block.first[axis] + (int64_t)(row % (size_t)solver->block.sides[axis]);
    }
}

bool mb_solver_is_inside(const mb_block_t *block, const int64_t point[3]) {
    bool inside = true;
    for (int axis = 0; axis < 3; axis++) {
        inside &= point[axis] >= 0 && point[axis] < block->whole[axis];
    }
    return inside;
}

/* By the threads that will read them, so that their pages are near those threads. */
static void number_columns(mb_solver_t *solver) {
#pragma omp parallel num_threads(solver->threads)
    {
        int thread = omp_get_thread_num(), z = mb_solver_first_plane(solver, thread);
        int32_t *column = solver->columns + (size_t)z * solver->plane_rows * MB_STENCIL;
        for (int end = mb_solver_first_plane(solver, thread + 1); z < end; z++) {
            for (int at = 0; at < (int)solver->plane_rows; at++) {
                int x = at % solver->block.sides[0], y = at / solver->block.sides[0];
                for (int entry = 0; entry < MB_STENCIL; entry++) {
                    *column++ = (int32_t)mb_solver_locate(solver, x + mb_stencil_step(entry, 0),
                                                          y + mb_stencil_step(entry, 1),
                                                          z + mb_stencil_step(entry, 2));
                }
            }
        }
    }
}

mb_status_t mb_solver_setup(mb_case_t *c) {
    const mb_solver_config_t *config = c->config;
    mb_solver_t *solver = c->state = mb_app_allocate(1, sizeof *solver);
    solver->block = mb_block_find(c);
    const int *sides = solver->block.sides;
    solver->threads = (int)config->exchange.grid.threads;
    solver->sends_after_join = config->sends_after_join;
    solver->slabs = solver->threads < sides[2] ? solver->threads : sides[2];
    if (solver->slabs < solver->threads) {
        mb_case_warn(c, "a block has %d planes, so %d of the %d threads have no work", sides[2],
                     solver->threads - solver->slabs, solver->threads);
    }
    solver->plane_rows = (size_t)sides[0] * (size_t)sides[1];
    solver->rows = mb_count_cells(sides, 0);
    solver->entries = mb_app_allocate(solver->rows * MB_STENCIL, sizeof(double));
    solver->columns = mb_app_allocate(solver->rows * MB_STENCIL, sizeof(int32_t));
    solver->right_side = mb_app_allocate(solver->rows, sizeof(double));
    solver->solution = mb_app_allocate(solver->rows, sizeof(double));
    solver->residual = mb_app_allocate(solver->rows, sizeof(double));
    solver->product = mb_app_allocate(solver->rows, sizeof(double));
    solver->direction = mb_app_allocate(mb_count_cells(sides, 2), sizeof(double));
    number_columns(solver);
    mb_ghosts_find_links(solver);
    return mb_exchange_open(c, &solver->exchange, &solver->clock);
}

void mb_solver_teardown(mb_case_t *c) {
    mb_solver_t *solver = c->state;
    mb_exchange_close(&solver->exchange);
    free(solver->entries);
    free(solver->columns);
    free(solver->right_side);
    free(solver->solution);
    free(solver->residual);
    free(solver->product);
    free(solver->direction);
    free(solver);
}

/*
 * The solution is not there yet, so two other things must hold. A lost message would part the true
 * residual from the one that the iteration keeps. A misplaced one would do the same harm to both,
 * but the exact solution would then leave a residual.
 */
static mb_status_t verify_unfinished(mb_case_t *c, mb_exact_t exact, double residual) {
    const mb_solver_config_t *config = c->config;
    mb_solver_t *solver = c->state;
    for (size_t row = 0; row < solver->rows; row++) {
        int64_t point[3];
        mb_solver_find_point(solver, row, point);
        solver->solution[row] = exact(&solver->block, point);
    }
    double of_exact = mb_solver_find_true_residual(solver);
    if (!(fabs(residual - solver->norm_ratio) <= RESIDUAL_LIMIT && of_exact <= RESIDUAL_LIMIT)) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: the true residual is %.6g where the iteration has %.6g, and "
                       "the exact solution leaves %.3g",
                       residual, solver->norm_ratio, of_exact);
    }
    if (solver->iterations < config->iterations) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "nothing was left to solve after %" PRIu64
                       " iterations; lower --iterations, or use a larger --grid",
                       solver->iterations);
    }
    return MB_OK;
}

mb_status_t mb_solver_verify(mb_case_t *c, mb_exact_t exact) {
    const mb_solver_config_t *config = c->config;
    mb_solver_t *solver = c->state;
    double error = 0, square = 0;
    for (size_t row = 0; row < solver->rows; row++) {
        int64_t point[3];
        mb_solver_find_point(solver, row, point);
        error = fmax(error, fabs(solver->solution[row] - exact(&solver->block, point)));
        square += solver->solution[row] * solver->solution[row];
    }
    mb_app_sum(NULL, &square, 1);
    error = mb_app_max(error);
    double residual = mb_solver_find_true_residual(solver);
    mb_app_observe(c, "answer", sqrt(square));
    mb_app_observe(c, "iterations", (double)solver->iterations);
    mb_app_observe(c, "residual", residual);
    mb_app_observe(c, "error", error);
    if (config->iterations > 0) {
        return verify_unfinished(c, exact, residual);
    }
    if (!mb_solver_has_converged(solver)) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "the solve did not converge: the residual is %.3g after %" PRIu64
                       " iterations (--max-iterations)",
                       solver->norm_ratio, solver->iterations);
    }
    if (!(residual <= RESIDUAL_LIMIT && error <= ERROR_LIMIT)) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "wrong answer: the true residual is %.3g, and the solution is off by %.3g",
                       residual, error);
    }
    return MB_OK;
}
