/* The lower triangle of a matrix, in square tiles that are dealt to a 2D grid of ranks in turn. */
#ifndef MB_MINIAPPS_CHOLESKY_H
#define MB_MINIAPPS_CHOLESKY_H

#include "common/app.h"

typedef struct {
    double *values; /* by columns; NULL where this rank neither owns nor needs the tile */
    MPI_Request receive;
    MPI_Request *sends;
    int send_count;
} mb_tile_t;

typedef struct {
    int tile_side, tile_count; /* the count along one side of the matrix */
    int rank, rank_rows, rank_columns;
    int threads;
    MPI_Comm comm;
    mb_tile_t *tiles;
    atomic_bool broke_down;  /* a diagonal tile was not positive definite */
    double *seconds_sending; /* for each thread */
    mb_clock_t clock;
} mb_tiled_t;

/* Also the tag of the tile's messages. */
static inline int mb_tile_number(int row, int column) {
    return (int)((int64_t)row * (row + 1) / 2) + column;
}

static inline mb_tile_t *mb_tile_at(const mb_tiled_t *matrix, int row, int column) {
    return &matrix->tiles[mb_tile_number(row, column)];
}

static inline int mb_tile_owner(const mb_tiled_t *matrix, int row, int column) {
    return row % matrix->rank_rows * matrix->rank_columns + column % matrix->rank_columns;
}

/* factor.c. Whether a rank has a task that reads the finished tile. */
bool mb_tile_is_read_by(const mb_tiled_t *matrix, int row, int column, int rank);

/* Collective. Replaces the matrix by its factor. */
void mb_tiled_factor(mb_tiled_t *matrix);

/* kernels.c: BLAS and LAPACK on tiles of one side. The last tile named is the one that changes. */
void mb_kernels_use_one_thread(void);
json_t *mb_kernels_name_library(void);
bool mb_kernel_factor(int side, double *diagonal);
void mb_kernel_solve(int side, const double *diagonal, double *below);
void mb_kernel_update_diagonal(int side, const double *left, double *diagonal);
void mb_kernel_update(int side, const double *left, const double *above, double *tile);

#endif
