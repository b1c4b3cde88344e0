/* Conjugate gradients on a 27-point grid, in the style of HPCCG. */
#include <math.h>

#include "solver/solver.h"

/* It varies along every axis, so that a ghost cell in the wrong place gives a wrong answer. */
static double find_exact(const mb_block_t *block, const int64_t point[3]) {
    (void)block;
    return 1 + 0.5 * sin(0.3 * (double)point[0] + 0.5 * (double)point[1] + 0.7 * (double)point[2]);
}

static void fill_row(mb_solver_t *solver, size_t row) {
    int64_t centre[3], point[3];
    mb_solver_find_point(solver, row, centre);
    solver->right_side[row] = 0;
    for (int entry = 0; entry < MB_STENCIL; entry++) {
        for (int axis = 0; axis < 3; axis++) {
            point[axis] = centre[axis] + mb_stencil_step(entry, axis);
        }
        if (mb_solver_is_inside(&solver->block, point)) {
            double value = entry == MB_STENCIL / 2 ? MB_STENCIL : -1;
            solver->entries[row * MB_STENCIL + (size_t)entry] = value;
            solver->right_side[row] += value * find_exact(&solver->block, point);
        }
    }
}

static mb_status_t setup(mb_case_t *c) {
    MB_TRY(mb_solver_setup(c));
    mb_solver_t *solver = c->state;
#pragma omp parallel for num_threads(solver->threads) schedule(static)
    for (size_t row = 0; row < solver->rows; row++) {
        fill_row(solver, row);
    }
    return MB_OK;
}

static void trial(mb_case_t *c) {
    mb_solver_t *solver = c->state;
    mb_exchange_start_run(c, &solver->exchange);
    mb_solver_solve(solver, c->config);
    mb_app_stop(c, &solver->clock);
}

static mb_status_t verify(mb_case_t *c) {
    return mb_solver_verify(c, find_exact);
}

static const mb_benchmark_t mini_cg = {
    .name = "mini_cg",
    .summary = "Conjugate gradients on a 27-point grid, in the style of HPCCG.",
    MB_APP_DESCRIPTION,
    .runtime = MB_EXCHANGE_RUNTIME,
    .options = mb_solver_options,
    .config_size = sizeof(mb_solver_config_t),
    .validate = mb_exchange_validate,
    .state_needs = mb_solver_state_needs,
    .setup = setup,
    .trial = trial,
    .verify = verify,
    .teardown = mb_solver_teardown,
};

int main(int argc, char **argv) {
    return mb_run(&mini_cg, argc, argv);
}
