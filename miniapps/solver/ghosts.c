/* The ghost cells of the search direction. A thread sends what its own slab has computed. */
#include "solver/solver.h"

void mb_ghosts_find_links(mb_solver_t *solver) {
    const int *sides = solver->block.sides;
    for (int entry = 0; entry < MB_STENCIL; entry++) {
        int step[3];
        for (int axis = 0; axis < 3; axis++) {
            step[axis] = mb_stencil_step(entry, axis);
        }
        int peer = mb_block_find_neighbour(&solver->block, step, false);
        if (peer < 0 || entry == MB_STENCIL / 2) {
            continue;
        }
        /* Partitions are equal, so those of the thinner slabs end in padding. */
        int parts = step[2] == 0 ? solver->slabs : 1;
        int planes = step[2] == 0 ? (sides[2] + parts - 1) / parts : 1;
        int index = solver->exchange.link_count++;
        solver->exchange.links[index] = (mb_link_t){
            .peer = peer,
            .parts = parts,
            .part_size = (size_t)planes * (size_t)(step[1] == 0 ? sides[1] : 1) *
                         (size_t)(step[0] == 0 ? sides[0] : 1),
        };
        for (int axis = 0; axis < 3; axis++) {
            solver->link_steps[index][axis] = step[axis];
        }
    }
}

/* The thread's part of a link, or -1. The top and the bottom belong to the slabs that touch them.
 */
static int find_part(const mb_solver_t *solver, const int step[3], int thread) {
    if (step[2] == 0) {
        return thread < solver->slabs ? thread : -1;
    }
    return thread == (step[2] < 0 ? 0 : solver->slabs - 1) ? 0 : -1;
}

static void copy_part(mb_solver_t *solver, int index, int part, bool packs) {
    const mb_link_t *link = &solver->exchange.links[index];
    const int *step = solver->link_steps[index], *sides = solver->block.sides;
    int from[3] = {0, 0, mb_solver_first_plane(solver, part)};
    int to[3] = {sides[0], sides[1], mb_solver_first_plane(solver, part + 1)};
    for (int axis = 0; axis < 3; axis++) {
        if (step[axis] != 0) {
            from[axis] = (step[axis] < 0 ? 0 : sides[axis] - 1) + (packs ? 0 : step[axis]);
            to[axis] = from[axis] + 1;
        }
    }
    double *packed = (packs ? link->sent : link->received) + (size_t)part * link->part_size;
    for (int z = from[2]; z < to[2]; z++) {
        for (int y = from[1]; y < to[1]; y++) {
            double *cell = solver->direction + mb_solver_locate(solver, from[0], y, z);
            for (int x = from[0]; x < to[0]; x++, cell++, packed++) {
                *(packs ? packed : cell) = *(packs ? cell : packed);
            }
        }
    }
}

void mb_ghosts_send(mb_solver_t *solver, int thread) {
    for (int index = 0; index < solver->exchange.link_count; index++) {
        int part = find_part(solver, solver->link_steps[index], thread);
        if (part >= 0) {
            copy_part(solver, index, part, true);
            mb_exchange_ready(&solver->exchange, &solver->exchange.links[index], part, thread);
        }
    }
}

void mb_ghosts_unpack(mb_solver_t *solver, int thread) {
    for (int index = 0; index < solver->exchange.link_count; index++) {
        int part = find_part(solver, solver->link_steps[index], thread);
        if (part >= 0) {
            copy_part(solver, index, part, false);
        }
    }
}
