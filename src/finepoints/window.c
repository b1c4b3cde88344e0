/* Opens the window, and finds out by trial whether puts arrive while their target computes. */
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "finepoints/window.h"

enum { PATIENCE_NS = 200000000, NAP_NS = 100000, MOST_TRIES_FOR_A_TURN = 5000 };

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

/*
 * Open MPI 4.1 names a window's shared memory after its host, job and context id. Disjoint
 * communicators can have one id, so on each host they take turns. Gives what holds this host's
 * turn, or -1. A turn that never comes is done without.
 */
static int take_turn(MPI_Comm comm, bool leads_host) {
    int ranks, in_world;
    MPI_Comm_size(comm, &ranks);
    MPI_Comm_size(MPI_COMM_WORLD, &in_world);
    int folder = leads_host && ranks < in_world ? open("/dev/shm", O_RDONLY | O_CLOEXEC) : -1;
    for (int tries = 0; tries < MOST_TRIES_FOR_A_TURN; tries++) {
        if (all_agree(folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0, comm)) {
            break;
        }
        if (folder >= 0) { /* holding some hosts while waiting for others could deadlock */
            flock(folder, LOCK_UN);
            nanosleep(&(struct timespec){0, (long)(fp_read_clock_ns() % 19 + 1) * NAP_NS}, NULL);
        }
    }
    return folder;
}

MPI_Win fp_open_window(MPI_Comm comm, bool even_if_late, bool leads_host) {
    MPI_Win window = MPI_WIN_NULL;
    int ranks, *model = NULL, found = 0;
    MPI_Comm_size(comm, &ranks);
    int turn = take_turn(comm, leads_host);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    bool created = ranks > 1 && MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window) == MPI_SUCCESS;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    created = all_agree(created, comm);
    if (turn >= 0) {
        close(turn);
    }
    if (!created) {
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
