/*
 * Steady heat conduction in a unit cube of trilinear elements, in the style of MiniFE. The grid
 * counts the inner nodes. The temperature is a polynomial that these elements get exactly right at
 * the nodes, so the check needs no allowance for the mesh.
 */
#include <math.h>
#include <omp.h>
#include <string.h>

#include "solver/solver.h"

enum { CORNERS = 8 };

static const double HEAT_SOURCE = -4;

typedef struct {
    double stiffness[CORNERS][CORNERS];
    double load[CORNERS];
} element_t;

static double find_coordinate(const mb_block_t *block, int axis, int64_t node) {
    return (double)(node + 1) / (double)(block->whole[axis] + 1);
}

static double find_temperature(const mb_block_t *block, const int64_t node[3]) {
    double x = find_coordinate(block, 0, node[0]), y = find_coordinate(block, 1, node[1]),
           z = find_coordinate(block, 2, node[2]);
    return 1 + x * y * z + x * x - 2 * y * y + 3 * z * z;
}

static int get_bit(int corner, int axis) {
    return corner >> axis & 1;
}

/* Gauss quadrature with two points along each axis. */
static void integrate(const mb_block_t *block, const int64_t origin[3], element_t *element) {
    double lengths[3], weight = 1.0 / CORNERS;
    for (int axis = 0; axis < 3; axis++) {
        lengths[axis] = find_coordinate(block, axis, origin[axis] + 1) -
                        find_coordinate(block, axis, origin[axis]);
        weight *= lengths[axis];
    }
    const double near = 0.5 + 0.5 / sqrt(3);
    memset(element, 0, sizeof *element);
    for (int point = 0; point < CORNERS; point++) {
        double gradients[CORNERS][3];
        for (int corner = 0; corner < CORNERS; corner++) {
            double shape[3];
            for (int axis = 0; axis < 3; axis++) {
                shape[axis] = get_bit(corner, axis) == get_bit(point, axis) ? near : 1 - near;
            }
            for (int axis = 0; axis < 3; axis++) {
                gradients[corner][axis] = (2 * get_bit(corner, axis) - 1) / lengths[axis] *
                                          shape[(axis + 1) % 3] * shape[(axis + 2) % 3];
            }
            element->load[corner] += weight * HEAT_SOURCE * shape[0] * shape[1] * shape[2];
        }
        for (int pair = 0; pair < CORNERS * CORNERS; pair++) {
            const double *a = gradients[pair / CORNERS], *b = gradients[pair % CORNERS];
            element->stiffness[pair / CORNERS][pair % CORNERS] +=
                weight * (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]);
        }
    }
}

/* Nodes on the cube's surface have known temperatures, and go to the right side. */
static void add_to_row(mb_solver_t *solver, size_t row, const int64_t origin[3],
                       const element_t *element, int corner) {
    solver->right_side[row] += element->load[corner];
    for (int other = 0; other < CORNERS; other++) {
        int64_t node[3];
        int entry = 0;
        for (int axis = 2; axis >= 0; axis--) {
            node[axis] = origin[axis] + get_bit(other, axis);
            entry = 3 * entry + 1 + get_bit(other, axis) - get_bit(corner, axis);
        }
        double value = element->stiffness[corner][other];
        if (mb_solver_is_inside(&solver->block, node)) {
            solver->entries[row * MB_STENCIL + (size_t)entry] += value;
        } else {
            solver->right_side[row] -= value * find_temperature(&solver->block, node);
        }
    }
}

static void add_element(mb_solver_t *solver, const int at[3], int first_plane, int end_plane) {
    const mb_block_t *block = &solver->block;
    int64_t origin[3] = {block->first[0] + at[0], block->first[1] + at[1], block->first[2] + at[2]};
    element_t element;
    integrate(block, origin, &element);
    for (int corner = 0; corner < CORNERS; corner++) {
        int x = at[0] + get_bit(corner, 0), y = at[1] + get_bit(corner, 1),
            z = at[2] + get_bit(corner, 2);
        if (x >= 0 && x < block->sides[0] && y >= 0 && y < block->sides[1] && z >= first_plane &&
            z < end_plane) {
            size_t row = (size_t)z * solver->plane_rows + (size_t)(y * block->sides[0] + x);
            add_to_row(solver, row, origin, &element, corner);
        }
    }
}

/* An element between two slabs or blocks is integrated by both, so assembly needs no messages. */
static void assemble_slab(mb_solver_t *solver, int thread) {
    int first = mb_solver_first_plane(solver, thread),
        end = mb_solver_first_plane(solver, thread + 1);
    size_t first_row = (size_t)first * solver->plane_rows;
    size_t rows = (size_t)(end - first) * solver->plane_rows;
    memset(solver->entries + first_row * MB_STENCIL, 0, rows * MB_STENCIL * sizeof(double));
    memset(solver->right_side + first_row, 0, rows * sizeof(double));
    for (int z = first - 1; rows > 0 && z < end; z++) {
        for (int y = -1; y < solver->block.sides[1]; y++) {
            for (int x = -1; x < solver->block.sides[0]; x++) {
                add_element(solver, (int[]){x, y, z}, first, end);
            }
        }
        mb_note_progress();
    }
}

static void assemble(mb_solver_t *solver) {
#pragma omp parallel num_threads(solver->threads)
    assemble_slab(solver, omp_get_thread_num());
}

static mb_status_t setup(mb_case_t *c) {
    const mb_solver_config_t *config = c->config;
    MB_TRY(mb_solver_setup(c));
    if (config->iterations > 0) {
        assemble(c->state);
    }
    return MB_OK;
}

static void trial(mb_case_t *c) {
    const mb_solver_config_t *config = c->config;
    mb_solver_t *solver = c->state;
    mb_exchange_start_run(c, &solver->exchange);
    if (config->iterations == 0) {
        assemble(solver);
    }
    mb_solver_solve(solver, config);
    mb_app_stop(c, &solver->clock);
}

static mb_status_t verify(mb_case_t *c) {
    return mb_solver_verify(c, find_temperature);
}

static const mb_benchmark_t mini_fe = {
    .name = "mini_fe",
    .summary = "Finite-element assembly and solve, in the style of MiniFE.",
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
    return mb_run(&mini_fe, argc, argv);
}
