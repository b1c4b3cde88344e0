#include "window.h"

double mb_window_run_bare(mb_window_t *window, bool puts, size_t size, size_t messages,
                          uint64_t iterations) {
    MPI_Win win = window->lanes[0].win;
    char *local = window->local;
    int count = (int)size;
    double started = MPI_Wtime();
    for (uint64_t i = 0; puts && i < iterations; i++) {
        for (size_t m = 0; m < messages; m++) {
            MPI_Put(local + m * size, count, MPI_BYTE, 1, (MPI_Aint)(m * size), count, MPI_BYTE,
                    win);
        }
        MPI_Win_flush(1, win);
    }
    for (uint64_t i = 0; !puts && i < iterations; i++) {
        for (size_t m = 0; m < messages; m++) {
            MPI_Get(local + m * size, count, MPI_BYTE, 1, (MPI_Aint)(m * size), count, MPI_BYTE,
                    win);
        }
        MPI_Win_flush(1, win);
    }
    return MPI_Wtime() - started;
}
