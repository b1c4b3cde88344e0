/*
 * The task graph. The task that finishes a tile sends it. No task waits for a message, since that
 * could take the last free thread: the thread that creates the tasks waits instead.
 */
#include <math.h>
#include <omp.h>

#include "cholesky/cholesky.h"

/* Whether one of `first` to `last` leaves that remainder. */
static bool reaches(int first, int last, int divisor, int remainder) {
    return first + (remainder - first % divisor + divisor) % divisor <= last;
}

bool mb_tile_is_read_by(const mb_tiled_t *matrix, int row, int column, int rank) {
    int rank_row = rank / matrix->rank_columns, rank_column = rank % matrix->rank_columns;
    bool in_column_below = row % matrix->rank_columns == rank_column &&
                           reaches(row + 1, matrix->tile_count - 1, matrix->rank_rows, rank_row);
    bool in_same_row = row % matrix->rank_rows == rank_row &&
                       reaches(column + 1, row, matrix->rank_columns, rank_column);
    return in_column_below || in_same_row;
}

static bool is_mine(const mb_tiled_t *matrix, int row, int column) {
    return mb_tile_owner(matrix, row, column) == matrix->rank;
}

static void send_tile(mb_tiled_t *matrix, int row, int column) {
    mb_tile_t *tile = mb_tile_at(matrix, row, column);
    double started = MPI_Wtime();
    for (int rank = 0, sent = 0; sent < tile->send_count; rank++) {
        if (rank != matrix->rank && mb_tile_is_read_by(matrix, row, column, rank)) {
            MPI_Isend(tile->values, matrix->tile_side * matrix->tile_side, MPI_DOUBLE, rank,
                      mb_tile_number(row, column), matrix->comm, &tile->sends[sent++]);
        }
    }
    matrix->seconds_sending[omp_get_thread_num()] += MPI_Wtime() - started;
    mb_note_progress();
}

/* Row by row, while tiles are finished column by column: that is what makes the queue deep. */
static void post_receives(mb_tiled_t *matrix) {
    double started = MPI_Wtime();
#pragma omp parallel for num_threads(matrix->threads) schedule(dynamic)
    for (int row = 0; row < matrix->tile_count; row++) {
        for (int column = 0; column <= row; column++) {
            mb_tile_t *tile = mb_tile_at(matrix, row, column);
            if (tile->values != NULL && !is_mine(matrix, row, column)) {
                MPI_Irecv(tile->values, matrix->tile_side * matrix->tile_side, MPI_DOUBLE,
                          mb_tile_owner(matrix, row, column), mb_tile_number(row, column),
                          matrix->comm, &tile->receive);
            }
        }
    }
    matrix->clock.communication += MPI_Wtime() - started;
}

static double *fetch(mb_tiled_t *matrix, int row, int column) {
    mb_tile_t *tile = mb_tile_at(matrix, row, column);
    if (tile->receive == MPI_REQUEST_NULL) {
        return tile->values;
    }
    int has_arrived;
    double started = MPI_Wtime();
    MPI_Test(&tile->receive, &has_arrived, MPI_STATUS_IGNORE);
    if (!has_arrived) {
        matrix->clock.communication += MPI_Wtime() - started;
        /* The tile's owner may be waiting for one that this rank's tasks have yet to finish. */
#pragma omp taskwait
        started = MPI_Wtime();
        MPI_Wait(&tile->receive, MPI_STATUS_IGNORE);
    }
    matrix->clock.communication += MPI_Wtime() - started;
    return tile->values;
}

static void create_panel_tasks(mb_tiled_t *matrix, int column) {
    int side = matrix->tile_side;
    for (int row = column; row < matrix->tile_count; row++) {
        if (!is_mine(matrix, row, column)) {
            continue;
        }
        double *tile = fetch(matrix, row, column), *diagonal = fetch(matrix, column, column);
#pragma omp task depend(in : diagonal[0]) depend(inout : tile[0])
        {
            if (row > column) {
                mb_kernel_solve(side, diagonal, tile);
            } else if (!mb_kernel_factor(side, tile)) {
                matrix->broke_down = true;
            }
            send_tile(matrix, row, column);
        }
    }
}

static void create_update_tasks(mb_tiled_t *matrix, int panel, int column) {
    int side = matrix->tile_side;
    for (int row = column; row < matrix->tile_count; row++) {
        if (!is_mine(matrix, row, column)) {
            continue;
        }
        double *tile = fetch(matrix, row, column);
        double *left = fetch(matrix, row, panel), *above = fetch(matrix, column, panel);
#pragma omp task depend(in : left[0], above[0]) depend(inout : tile[0])
        if (row == column) {
            mb_kernel_update_diagonal(side, left, tile);
        } else {
            mb_kernel_update(side, left, above, tile);
        }
    }
}

static void finish_sends(mb_tiled_t *matrix) {
    double started = MPI_Wtime(), sending = 0;
    for (int i = 0; i < mb_tile_number(matrix->tile_count, 0); i++) {
        if (matrix->tiles[i].send_count > 0) {
            MPI_Waitall(matrix->tiles[i].send_count, matrix->tiles[i].sends, MPI_STATUSES_IGNORE);
        }
    }
    for (int thread = 0; thread < matrix->threads; thread++) {
        sending = fmax(sending, matrix->seconds_sending[thread]);
        matrix->seconds_sending[thread] = 0;
    }
    matrix->clock.communication += MPI_Wtime() - started + sending;
}

void mb_tiled_factor(mb_tiled_t *matrix) {
    post_receives(matrix);
#pragma omp parallel num_threads(matrix->threads)
#pragma omp master
    {
        create_panel_tasks(matrix, 0);
        for (int panel = 0; panel + 1 < matrix->tile_count; panel++) {
            for (int column = panel + 1; column < matrix->tile_count; column++) {
                create_update_tasks(matrix, panel, column);
                if (column == panel + 1) {
                    create_panel_tasks(matrix, column); /* early, to be under way during the rest */
                }
            }
        }
    }
    finish_sends(matrix);
}
