/* One rank's block of a 3D grid. Blocks may differ by one cell along each axis. */
#ifndef MB_MINIAPPS_BLOCK_H
#define MB_MINIAPPS_BLOCK_H

#include "common/app.h"

#define MB_BLOCK_MAX_CELLS (1 << 30)

typedef struct {
    int ranks[3], place[3]; /* the grid of ranks, and this one's place in it */
    int64_t whole[3], first[3];
    int sides[3];
    int largest[3]; /* of any rank */
} mb_block_t;

typedef struct {
    mb_shape_t grid;
    bool weak;
    uint64_t threads;
} mb_grid_config_t;

/* For the table of a config whose first member is an mb_grid_config_t. */
/* clang-format off */
#define MB_GRID_OPTIONS(usual_grid)                                                                \
    {"grid", MB_OPT_SHAPE, offsetof(mb_grid_config_t, grid), usual_grid, .param = "grid",          \
     .help = "the whole problem, which the ranks divide"},                                         \
    {"weak", MB_OPT_FLAG, offsetof(mb_grid_config_t, weak), .param = "weak",                       \
     .help = "weak scaling: every rank gets a block of the size of --grid"},                       \
    MB_APP_THREADS_OPTION(mb_grid_config_t)
/* clang-format on */

/* For validate. Divides the grid so that the least surface is cut, or says why it cannot. */
mb_status_t mb_block_validate(mb_case_t *c);

/* Of a case that has passed that check. */
mb_block_t mb_block_find(const mb_case_t *c);

/* The rank that is `step` places away, or -1 beyond the edge unless the grid wraps. */
int mb_block_find_neighbour(const mb_block_t *block, const int step[3], bool wraps);

/* Where part `index` of `parts` begins, in a line of `length`. */
static inline int64_t mb_split(int64_t length, int64_t parts, int64_t index) {
    return length * index / parts;
}

static inline uint64_t mb_count_cells(const int sides[3], int margin) {
    return (uint64_t)(sides[0] + margin) * (uint64_t)(sides[1] + margin) *
           (uint64_t)(sides[2] + margin);
}

#endif
