#include "harness/common/abort.h"

#include <mpi.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { ABORT_SECONDS = 3, FORWARDING_MICROSECONDS = 300000 };

static atomic_bool is_mpi_running;
static volatile sig_atomic_t exit_status;

void mb_abort_set_uses_mpi(bool uses_mpi) {
    is_mpi_running = uses_mpi;
}

static void exit_now(int signal_number) {
    (void)signal_number;
    _exit(exit_status);
}

void mb_abort(mb_status_t status) {
    exit_status = (sig_atomic_t)status;
    if (is_mpi_running) {
        /* A library that is stuck may be stuck in MPI_Abort too. */
        signal(SIGALRM, exit_now);
        alarm(ABORT_SECONDS);
        usleep(FORWARDING_MICROSECONDS); /* MPICH's launcher drops output that it has not read */
        MPI_Abort(MPI_COMM_WORLD, (int)status);
    }
    _exit((int)status);
}
