#include "window.h"

double mb_window_run_bare(mb_window_t *window, bool puts, size_t size, size_t messages,
                          uint64_t iterations) {
    char *remote = window->memory, *local = window->local;
    double started = MPI_Wtime();
    for (uint64_t i = 0; puts && i < iterations; i++) {
        for (size_t m = 0; m < messages; m++) {
            shmem_ctx_putmem(SHMEM_CTX_DEFAULT, remote + m * size, local + m * size, size, 1);
        }
        shmem_ctx_quiet(SHMEM_CTX_DEFAULT);
    }
    for (uint64_t i = 0; !puts && i < iterations; i++) {
        for (size_t m = 0; m < messages; m++) {
            shmem_ctx_getmem(SHMEM_CTX_DEFAULT, local + m * size, remote + m * size, size, 1);
        }
        shmem_ctx_quiet(SHMEM_CTX_DEFAULT);
    }
    return MPI_Wtime() - started;
}
