/* One particle's flight: to a collision, a cell wall or the end of the step, again and again. */
#include <math.h>
#include <string.h>

#include "matchbench/statistics.h"
#include "particles/particles.h"

enum { DENSE_REGION = 5 };

void mb_particles_add(mb_particles_t *list, const mb_particle_t *items, size_t count) {
    if (list->count + count > list->capacity) {
        list->capacity = list->count + count + list->capacity / 2;
        list->items = mb_app_resize(list->items, list->capacity, sizeof *items);
    }
    if (count > 0) {
        memcpy(list->items + list->count, items, count * sizeof *items);
        list->count += count;
    }
}

/* Above 0 and below 1. */
static double draw(mb_particle_t *particle) {
    particle->random += 0x9e3779b97f4a7c15U;
    return ((double)(mb_mix64(particle->random) >> 12) + 0.5) * 0x1p-52;
}

static void scatter(mb_particle_t *particle) {
    double cosine = 2 * draw(particle) - 1, turn = 2 * M_PI * draw(particle);
    double sine = sqrt(1 - cosine * cosine);
    particle->direction[0] = sine * cos(turn);
    particle->direction[1] = sine * sin(turn);
    particle->direction[2] = cosine;
}

mb_particle_t mb_particle_create(const int64_t cell[3], uint64_t identity) {
    mb_particle_t particle = {.random = mb_mix64(identity)};
    for (int axis = 0; axis < 3; axis++) {
        particle.cell[axis] = cell[axis];
        particle.position[axis] = draw(&particle);
    }
    scatter(&particle);
    return particle;
}

/* Scattering varies from region to region, so that ranks differ in work and in traffic. */
static double find_cross_section(const int64_t cell[3]) {
    int64_t region = cell[0] / DENSE_REGION + cell[1] / DENSE_REGION + cell[2] / DENSE_REGION;
    return MB_ABSORPTION + (region % 3 == 0 ? 2.0 : 0.3);
}

static int find_next_wall(const mb_particle_t *particle, double *distance) {
    int wall = 0;
    *distance = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        bool rises = particle->direction[axis] > 0;
        double away = fabs((rises - particle->position[axis]) / particle->direction[axis]);
        if (away < *distance) {
            *distance = away;
            wall = 2 * axis + rises;
        }
    }
    return wall;
}

int mb_find_rank_behind(const mb_block_t *block, int wall) {
    int step[3] = {0, 0, 0};
    step[wall / 2] = wall % 2 == 0 ? -1 : 1;
    return block->ranks[wall / 2] == 1 ? -1 : mb_block_find_neighbour(block, step, true);
}

/* Returns whether the particle is still in this rank's block. */
static bool cross_wall(mb_particle_t *particle, int wall, const mb_block_t *block) {
    int axis = wall / 2;
    int64_t whole = block->whole[axis];
    particle->position[axis] = 1 - wall % 2;
    particle->cell[axis] = (particle->cell[axis] + (wall % 2 == 1 ? 1 : whole - 1)) % whole;
    int64_t local = particle->cell[axis] - block->first[axis];
    return local >= 0 && local < block->sides[axis];
}

int mb_particle_track(mb_particle_t *particle, const mb_block_t *block) {
    for (;;) {
        double to_wall, cross_section = find_cross_section(particle->cell);
        int wall = find_next_wall(particle, &to_wall);
        double to_collision = -log(draw(particle)) / cross_section;
        double flight = fmin(particle->path_left, fmin(to_wall, to_collision));
        for (int axis = 0; axis < 3; axis++) {
            particle->position[axis] += flight * particle->direction[axis];
        }
        particle->path_left -= flight;
        if (particle->path_left == 0) {
            return MB_AT_CENSUS;
        }
        if (to_wall < to_collision) {
            if (!cross_wall(particle, wall, block)) {
                return wall;
            }
        } else if (draw(particle) * cross_section < MB_ABSORPTION) {
            return MB_ABSORBED;
        } else {
            scatter(particle);
        }
    }
}
