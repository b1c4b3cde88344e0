/* The iteration. Each thread keeps to its slab, and the main thread makes the collective calls. */
#include <math.h>
#include <omp.h>
#include <string.h>

#include "solver/solver.h"

static const double TOLERANCE = 1e-12;
/* A fixed number of iterations runs on past convergence, but not into slow denormal numbers. */
static const double VANISHED = 1e-100;

/* Sets the direction to `vector` plus `weight` times itself, and exchanges its edges. */
static void update_direction(mb_solver_t *solver, const double *vector, double weight) {
    const int *sides = solver->block.sides;
    mb_exchange_begin(&solver->exchange);
#pragma omp parallel num_threads(solver->threads)
    {
        int thread = omp_get_thread_num(), z = mb_solver_first_plane(solver, thread);
        const double *from = vector + (size_t)z * solver->plane_rows;
        for (int end = mb_solver_first_plane(solver, thread + 1); z < end; z++) {
            for (int y = 0; y < sides[1]; y++, from += sides[0]) {
                double *line = solver->direction + mb_solver_locate(solver, 0, y, z);
                for (int x = 0; x < sides[0]; x++) {
                    line[x] = from[x] + (weight == 0 ? 0 : weight * line[x]);
                }
            }
        }
        mb_exchange_delay(&solver->exchange, thread);
        if (solver->sends_after_join) {
#pragma omp barrier
        }
        mb_ghosts_send(solver, thread);
    }
    mb_exchange_finish(&solver->exchange);
}

static size_t find_first_row(const mb_solver_t *solver, int thread) {
    return (size_t)mb_solver_first_plane(solver, thread) * solver->plane_rows;
}

static double get_own_direction(const mb_solver_t *solver, size_t row) {
    return solver->direction[solver->columns[row * MB_STENCIL + MB_STENCIL / 2]];
}

/* Multiplies the matrix by the direction, and returns this rank's part of their dot product. */
static double multiply(mb_solver_t *solver) {
    double dot = 0;
#pragma omp parallel num_threads(solver->threads) reduction(+ : dot)
    {
        int thread = omp_get_thread_num();
        mb_ghosts_unpack(solver, thread);
#pragma omp barrier
        size_t end = find_first_row(solver, thread + 1);
        for (size_t row = find_first_row(solver, thread); row < end; row++) {
            double sum = 0;
            for (size_t at = row * MB_STENCIL; at < (row + 1) * MB_STENCIL; at++) {
                sum += solver->entries[at] * solver->direction[solver->columns[at]];
            }
            solver->product[row] = sum;
            dot += sum * get_own_direction(solver, row);
        }
    }
    return dot;
}

/* Returns the square of the new residual's norm. */
static double step_along_direction(mb_solver_t *solver, double length) {
    double square = 0;
#pragma omp parallel num_threads(solver->threads) reduction(+ : square)
    {
        int thread = omp_get_thread_num();
        size_t end = find_first_row(solver, thread + 1);
        for (size_t row = find_first_row(solver, thread); row < end; row++) {
            solver->solution[row] += length * get_own_direction(solver, row);
            solver->residual[row] -= length * solver->product[row];
            square += solver->residual[row] * solver->residual[row];
        }
    }
    mb_app_sum(&solver->clock, &square, 1);
    return square;
}

bool mb_solver_has_converged(const mb_solver_t *solver) {
    return solver->norm_ratio <= TOLERANCE;
}

void mb_solver_solve(mb_solver_t *solver, const mb_solver_config_t *config) {
    bool is_fixed = config->iterations > 0;
    uint64_t most = is_fixed ? config->iterations : config->max_iterations;
    double enough = is_fixed ? VANISHED : TOLERANCE;
    memset(solver->solution, 0, solver->rows * sizeof(double));
    memcpy(solver->residual, solver->right_side, solver->rows * sizeof(double));
    double first_square = 0, weight = 0;
    for (size_t row = 0; row < solver->rows; row++) {
        first_square += solver->residual[row] * solver->residual[row];
    }
    mb_app_sum(&solver->clock, &first_square, 1);
    double square = first_square;
    solver->norm_ratio = 1;
    /* A ratio that is not a number ends the loop too. */
    for (solver->iterations = 0; solver->norm_ratio > enough && solver->iterations < most;
         solver->iterations++) {
        update_direction(solver, solver->residual, weight);
        double curvature = multiply(solver);
        mb_app_sum(&solver->clock, &curvature, 1);
        double next_square = step_along_direction(solver, square / curvature);
        weight = next_square / square;
        square = next_square;
        solver->norm_ratio = sqrt(square / first_square);
    }
}

double mb_solver_find_true_residual(mb_solver_t *solver) {
    update_direction(solver, solver->solution, 0);
    multiply(solver);
    double squares[2] = {0, 0};
    for (size_t row = 0; row < solver->rows; row++) {
        squares[0] += pow(solver->right_side[row] - solver->product[row], 2);
        squares[1] += pow(solver->right_side[row], 2);
    }
    mb_app_sum(NULL, squares, 2);
    return sqrt(squares[0] / squares[1]);
}
