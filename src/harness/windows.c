/* MPI windows whose failures end in the suite's own messages and exit codes. */
#include "harness/common/job.h"

/* Some libraries place a rank's part straight after the last one's, whatever its alignment. */
enum { PAGE = 4096 };

static void on_window_error(MPI_Win *win, int *code, ...) {
    (void)win;
    mb_job_fail_on(*code);
}

mb_status_t mb_allocate_window(MPI_Comm comm, uint64_t bytes, void *memory, MPI_Win *win,
                               mb_error_t *error) {
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int code = MPI_Win_allocate((MPI_Aint)((bytes / PAGE + 1) * PAGE), 1, MPI_INFO_NULL, comm,
                                memory, win);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    if (!mb_job_min(code == MPI_SUCCESS)) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "this MPI cannot allocate a threaded RMA window of %s between these ranks",
                       mb_format_bytes(bytes).text);
    }
    MPI_Win_create_errhandler(on_window_error, &handler);
    MPI_Win_set_errhandler(*win, handler);
    MPI_Errhandler_free(&handler);
    return MB_OK;
}
