/* Opens the window, and finds out by trial whether puts arrive while their target computes. */
#include <time.h>

#include "finepoints/internal.h"

enum { PATIENCE_NS = 200000000, NAP_NS = 100000 };

void fp_close_window(MPI_Win *window) {
    if (*window != MPI_WIN_NULL) {
        MPI_Win_unlock_all(*window);
        MPI_Win_free(window);
    }
}

static bool all_agree(bool mine, MPI_Comm comm) {
    int agreed = mine;
    MPI_Allreduce(MPI_IN_PLACE, &agreed, 1, MPI_INT, MPI_LAND, comm);
    return agreed;
}

static bool watch_without_mpi(const volatile char *cell) {
    uint64_t deadline = fp_read_clock_ns() + PATIENCE_NS;
    while (*cell == 0 && fp_read_clock_ns() < deadline) {
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return *cell != 0;
}

/* The first half of the ranks put to the second, which on a cluster is on other hosts. */
static bool do_puts_arrive_early(MPI_Comm comm, MPI_Win window) {
    int rank, ranks;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    int half = ranks / 2;
    _Alignas(FP_CACHE_LINE) char cell = 0;
    bool is_attached = MPI_Win_attach(window, &cell, 1) == MPI_SUCCESS;
    bool is_early = all_agree(is_attached, comm);
    MPI_Aint address;
    if (is_early && rank < half) {
        const char one = 1;
        MPI_Recv(&address, 1, MPI_AINT, rank + half, 0, comm, MPI_STATUS_IGNORE);
        /* Lets the target leave MPI_Send, where it would make progress for us. */
        nanosleep(&(struct timespec){0, 20 * NAP_NS}, NULL);
        is_early =
            MPI_Put(&one, 1, MPI_CHAR, rank + half, address, 1, MPI_CHAR, window) == MPI_SUCCESS &&
            MPI_Win_flush(rank + half, window) == MPI_SUCCESS;
    } else if (is_early && rank < 2 * half) {
        MPI_Get_address(&cell, &address);
        MPI_Send(&address, 1, MPI_AINT, rank - half, 0, comm);
        is_early = watch_without_mpi(&cell);
    }
    is_early = all_agree(is_early, comm);
    if (is_attached) {
        MPI_Win_detach(window, &cell);
    }
    return is_early;
}

MPI_Win fp_open_window(MPI_Comm comm, bool even_if_late) {
    MPI_Win window = MPI_WIN_NULL;
    int ranks, *model = NULL, found = 0;
    MPI_Comm_size(comm, &ranks);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    bool created = ranks > 1 && MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window) == MPI_SUCCESS;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    if (!all_agree(created, comm)) {
        return MPI_WIN_NULL;
    }
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    /* The receiver reads its own memory while puts arrive, which needs one copy of it. */
    MPI_Win_get_attr(window, MPI_WIN_MODEL, &model, &found);
    if (!all_agree(found && *model == MPI_WIN_UNIFIED, comm) ||
        !(even_if_late || do_puts_arrive_early(comm, window))) {
        fp_close_window(&window);
    }
    return window;
}
