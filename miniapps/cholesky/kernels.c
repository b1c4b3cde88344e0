/* The Fortran interface, which every BLAS has. Each text's length follows the other arguments. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "cholesky/cholesky.h"
#include "matchbench/json_text.h"

void dpotrf_(const char *, const int *, double *, const int *, int *, size_t);
void dtrsm_(const char *, const char *, const char *, const char *, const int *, const int *,
            const double *, const double *, const int *, double *, const int *, size_t, size_t,
            size_t, size_t);
void dsyrk_(const char *, const char *, const int *, const int *, const double *, const double *,
            const int *, const double *, double *, const int *, size_t, size_t);
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *, size_t, size_t);

static const double one = 1, minus_one = -1;

/* The tasks are the parallelism. A threaded BLAS would run more threads than the record says. */
void mb_kernels_use_one_thread(void) {
    static const char *const setters[] = {"openblas_set_num_threads", "MKL_Set_Num_Threads",
                                          "flexiblas_set_num_threads"};
    for (size_t i = 0; i < sizeof setters / sizeof *setters; i++) {
        void (*set_threads)(int);
        *(void **)&set_threads = dlsym(RTLD_DEFAULT, setters[i]);
        if (set_threads != NULL) {
            set_threads(1);
        }
    }
}

json_t *mb_kernels_name_library(void) {
    Dl_info found;
    char path[PATH_MAX];
    void *symbol = dlsym(RTLD_DEFAULT, "dgemm_");
    bool is_known = symbol != NULL && dladdr(symbol, &found) && realpath(found.dli_fname, path);
    return is_known ? mb_json_text(path) : json_null();
}

bool mb_kernel_factor(int side, double *diagonal) {
    int failure;
    dpotrf_("L", &side, diagonal, &side, &failure, 1);
    return failure == 0;
}

void mb_kernel_solve(int side, const double *diagonal, double *below) {
    dtrsm_("R", "L", "T", "N", &side, &side, &one, diagonal, &side, below, &side, 1, 1, 1, 1);
}

void mb_kernel_update_diagonal(int side, const double *left, double *diagonal) {
    dsyrk_("L", "N", &side, &side, &minus_one, left, &side, &one, diagonal, &side, 1, 1);
}

void mb_kernel_update(int side, const double *left, const double *above, double *tile) {
    dgemm_("N", "T", &side, &side, &side, &minus_one, left, &side, above, &side, &one, tile, &side,
           1, 1);
}
