/* Conjugate gradients for a sparse matrix with up to 27 entries in a row, on a 3D grid. */
#ifndef MB_MINIAPPS_SOLVER_H
#define MB_MINIAPPS_SOLVER_H

#include "exchange/exchange.h"

#define MB_STENCIL 27

typedef struct {
    mb_exchange_config_t exchange;
    uint64_t max_iterations;
    uint64_t iterations; /* 0 to run until it converges */
    bool sends_after_join;
} mb_solver_config_t;

typedef struct {
    mb_block_t block;
    int slabs; /* of planes along the last axis; thread t owns slab t */
    int threads;
    bool sends_after_join;
    size_t rows, plane_rows;
    double *entries;  /* MB_STENCIL for each row, in the order of mb_stencil_step */
    int32_t *columns; /* positions in `direction` */
    double *right_side, *solution, *residual, *product;
    double *direction; /* with a layer of ghost cells, which stay zero beyond the grid's edge */
    int link_steps[MB_MAX_LINKS][3];
    mb_exchange_t exchange;
    mb_clock_t clock;
    uint64_t iterations;
    double norm_ratio; /* of the recurrence's residual to the right side */
} mb_solver_t;

/* The solution that a problem is built to have, at a point of the whole grid. */
typedef double (*mb_exact_t)(const mb_block_t *block, const int64_t point[3]);

static inline int mb_stencil_step(int entry, int axis) {
    return (axis == 0 ? entry : axis == 1 ? entry / 3 : entry / 9) % 3 - 1;
}

static inline size_t mb_solver_locate(const mb_solver_t *solver, int x, int y, int z) {
    const int *sides = solver->block.sides;
    return ((size_t)(z + 1) * (size_t)(sides[1] + 2) + (size_t)(y + 1)) * (size_t)(sides[0] + 2) +
           (size_t)(x + 1);
}

/* The first plane of a thread's slab. Threads beyond the planes have empty ones. */
static inline int mb_solver_first_plane(const mb_solver_t *solver, int thread) {
    return (int)mb_split(solver->block.sides[2], solver->slabs,
                         thread < solver->slabs ? thread : solver->slabs);
}

/* cases.c */
extern const mb_option_t mb_solver_options[];
void mb_solver_state_needs(const mb_case_t *c, mb_needs_t *needs);
mb_status_t mb_solver_setup(mb_case_t *c);
void mb_solver_teardown(mb_case_t *c);
void mb_solver_find_point(const mb_solver_t *solver, size_t row, int64_t point[3]);
bool mb_solver_is_inside(const mb_block_t *block, const int64_t point[3]);

/*
 * Collective. Fails unless the solve converged, to the exact solution and a small true residual.
 * After a fixed number of iterations, it fails unless they were steps towards that solution.
 */
mb_status_t mb_solver_verify(mb_case_t *c, mb_exact_t exact);

/* cg.c. Collective. */
void mb_solver_solve(mb_solver_t *solver, const mb_solver_config_t *config);
bool mb_solver_has_converged(const mb_solver_t *solver);
double mb_solver_find_true_residual(mb_solver_t *solver);

/* ghosts.c. The last two are called by every thread. */
void mb_ghosts_find_links(mb_solver_t *solver);
void mb_ghosts_send(mb_solver_t *solver, int thread);
void mb_ghosts_unpack(mb_solver_t *solver, int thread);

#endif
