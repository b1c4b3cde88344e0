#include "common/block.h"

#include <math.h>
#include <string.h>

/* Ties go to the earlier axes, whose faces every thread's slab of planes touches. */
static bool choose_ranks(const mb_grid_config_t *config, int ranks, int best[3]) {
    double least = INFINITY;
    for (int x = ranks; x >= 1; x--) {
        for (int y = ranks % x == 0 ? ranks / x : 0; y >= 1; y--) {
            int counts[3] = {x, y, ranks / x / y};
            double cuts = x * y * counts[2] == ranks ? 0 : INFINITY;
            for (int axis = 0; axis < 3; axis++) {
                double side = config->weak ? 1 : config->grid.sides[axis];
                cuts += config->weak || counts[axis] <= side ? counts[axis] / side : INFINITY;
            }
            if (cuts < least * (1 - 1e-12)) {
                least = cuts;
                memcpy(best, counts, sizeof counts);
            }
        }
    }
    return least < INFINITY;
}

static bool divide(const mb_case_t *c, mb_block_t *block) {
    const mb_grid_config_t *config = c->config;
    *block = (mb_block_t){.ranks = {1, 1, 1}};
    if (!choose_ranks(config, c->ranks == 0 ? 1 : c->ranks, block->ranks)) {
        return false;
    }
    for (int axis = 0, rest = c->rank; axis < 3; rest /= block->ranks[axis++]) {
        int64_t parts = block->ranks[axis];
        int64_t whole = block->whole[axis] = config->grid.sides[axis] * (config->weak ? parts : 1);
        block->place[axis] = rest % block->ranks[axis];
        block->first[axis] = mb_split(whole, parts, block->place[axis]);
        block->sides[axis] =
            (int)(mb_split(whole, parts, block->place[axis] + 1) - block->first[axis]);
        block->largest[axis] = (int)((whole + parts - 1) / parts);
    }
    return true;
}

mb_status_t mb_block_validate(mb_case_t *c) {
    const mb_grid_config_t *config = c->config;
    mb_block_t block;
    if (config->grid.dimensions != 3) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--grid needs three sides, as in 32x32x32");
    }
    if (!divide(c, &block)) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "a grid of %s cannot be cut into %d blocks; use a larger one, or a rank "
                       "count with smaller factors",
                       mb_format_shape(&config->grid).text, c->ranks);
    }
    mb_case_name_ranks(c);
    if (c->ranks == 0) {
        return MB_OK;
    }
    if (mb_count_cells(block.largest, 2) > MB_BLOCK_MAX_CELLS) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "a grid of %s on %d ranks passes the limit of 2^30 cells for each",
                       mb_format_shape(&config->grid).text, c->ranks);
    }
    json_object_set_new(c->facts, "rank_grid",
                        json_sprintf("%dx%dx%d", block.ranks[0], block.ranks[1], block.ranks[2]));
    return MB_OK;
}

mb_block_t mb_block_find(const mb_case_t *c) {
    mb_block_t block;
    divide(c, &block);
    return block;
}

int mb_block_find_neighbour(const mb_block_t *block, const int step[3], bool wraps) {
    int rank = 0;
    for (int axis = 2; axis >= 0; axis--) {
        int count = block->ranks[axis], place = block->place[axis] + step[axis];
        if (!wraps && (place < 0 || place >= count)) {
            return -1;
        }
        rank = rank * count + (place + count) % count;
    }
    return rank;
}
