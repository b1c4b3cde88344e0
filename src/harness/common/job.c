#include "harness/common/job.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "harness/common/abort.h"

mb_job_t mb_job = {.ranks = 1};

const char *const mb_threading_names[] = {"multiple", "serialized", "funneled"};

static volatile sig_atomic_t verdict_before_crash;
static char crash_notice[3 * MB_MESSAGE_SIZE];

/* MPI's own handler exits with the error class, which a script could take for one of our codes. */
void mb_job_fail_on(int mpi_code) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(mpi_code, text, &length);
    mb_error_t error;
    mb_error_set(&error, "an MPI call failed on rank %d: %s", mb_job.rank, text);
    mb_abandon(MB_FAILED, error.message);
}

static void on_mpi_error(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    mb_job_fail_on(*code);
}

/* MPI_Wtime may not be called before MPI has started. */
static uint64_t read_nanoseconds(void) {
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void mb_job_start(bool threaded) {
    uint64_t began = read_nanoseconds();
    MPI_Init_thread(NULL, NULL, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &mb_job.thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &mb_job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mb_job.ranks);
    mb_job.started = true;
    mb_abort_set_uses_mpi(true);

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &mb_job.control);
    MPI_Comm_split_type(mb_job.control, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mb_job.host);
    mb_job.threading = (mb_threading_t)mb_job_max(
        mb_job.thread_level == MPI_THREAD_MULTIPLE     ? MB_THREADS_MULTIPLE
        : mb_job.thread_level == MPI_THREAD_SERIALIZED ? MB_THREADS_SERIALIZED
                                                       : MB_THREADS_FUNNELED);
    mb_job.startup.nanoseconds = read_nanoseconds() - began;
}

mb_startup_t mb_job_startup(void) {
    return mb_job.startup;
}

void mb_job_start_runtime(const mb_runtime_t *runtime, json_t *environment) {
    mb_threading_t granted = (mb_threading_t)mb_job_max(runtime->start(environment));
    mb_job.threading = granted > mb_job.threading ? granted : mb_job.threading;
    mb_job.runtime = runtime;
}

/* A launcher turns an exit without finalising into status 1, which would read as a failed check. */
static void exit_after_crash(int signal_number) {
    if (mb_job.rank == 0) {
        ssize_t ignored = write(STDERR_FILENO, crash_notice, strlen(crash_notice));
        (void)ignored;
    } else {
        sleep(1); /* the first death ends the job, so let rank 0 speak */
    }
    if (verdict_before_crash != MB_OK) {
        _exit(verdict_before_crash);
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* Composed beforehand, because a signal handler may call neither printf nor malloc. */
static void compose_crash_notice(const char *program, bool adds_record) {
    mb_error_t reason;
    mb_error_set(&reason,
                 "the library crashed in its own shut-down, after all results were written; %s",
                 mb_job.runtime->crash_advice);
    snprintf(crash_notice, sizeof crash_notice, "%s: warning: %s\n", program, reason.message);
    if (adds_record) {
        json_t *record = json_pack("{ss ss ss}", "record", "shutdown", "status", "crashed",
                                   "reason", reason.message);
        char *line = json_dumps(record, JSON_COMPACT);
        if (line != NULL) {
            size_t used = strlen(crash_notice);
            snprintf(crash_notice + used, sizeof crash_notice - used, "%s\n", line);
        }
        free(line);
        json_decref(record);
    }
}

static void finish_runtime(mb_status_t verdict) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    verdict_before_crash = (sig_atomic_t)verdict;
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        signal(crashes[i], exit_after_crash);
    }
    mb_job.runtime->finish();
}

void mb_job_finish(const char *program, mb_status_t verdict, bool adds_record) {
    if (!mb_job.started) {
        return;
    }
    /* A launcher ends the job at the first failing exit, so wait until rank 0 has spoken. */
    MPI_Barrier(mb_job.control);
    MPI_Comm_free(&mb_job.host);
    MPI_Comm_free(&mb_job.control);
    mb_job.started = false;
    mb_abort_set_uses_mpi(false);
    if (mb_job.runtime != NULL) {
        compose_crash_notice(program, adds_record);
        finish_runtime(verdict);
    }
    int finalized; /* Open MPI's OpenSHMEM takes MPI down with it */
    MPI_Finalized(&finalized);
    if (!finalized) {
        MPI_Finalize();
    }
}

MPI_Comm mb_control_comm(void) {
    return mb_job.control;
}

static uint64_t reduce(uint64_t value, MPI_Op operation) {
    if (mb_job.started) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, operation, mb_job.control);
    }
    return value;
}

uint64_t mb_job_min(uint64_t value) {
    return reduce(value, MPI_MIN);
}

uint64_t mb_job_max(uint64_t value) {
    return reduce(value, MPI_MAX);
}

double mb_job_sum_on_host(double value) {
    if (mb_job.started) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, mb_job.host);
    }
    return value;
}

mb_status_t mb_job_agree(mb_status_t status, mb_error_t *error) {
    uint64_t first = mb_job_min(status == MB_OK ? INT_MAX : (uint64_t)mb_job.rank);
    if (first == INT_MAX || !mb_job.started) {
        return status;
    }
    int code = (int)status;
    MPI_Bcast(&code, 1, MPI_INT, (int)first, mb_job.control);
    MPI_Bcast(error->message, sizeof error->message, MPI_CHAR, (int)first, mb_job.control);
    return (mb_status_t)code;
}

static json_t *receive_json(int source) {
    MPI_Status status;
    int length;
    MPI_Probe(source, 0, mb_job.control, &status);
    MPI_Get_count(&status, MPI_CHAR, &length);
    char *text = malloc((size_t)length);
    if (text == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    MPI_Recv(text, length, MPI_CHAR, source, 0, mb_job.control, MPI_STATUS_IGNORE);
    json_t *value = json_loadb(text, (size_t)length, 0, NULL);
    free(text);
    return value;
}

json_t *mb_job_gather(json_t *mine) {
    if (mb_job.rank == 0) {
        json_t *all = json_pack("[o]", mine);
        for (int source = 1; source < mb_job.ranks; source++) {
            json_array_append_new(all, receive_json(source));
        }
        return all;
    }
    char *text = json_dumps(mine, JSON_COMPACT);
    if (text == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    MPI_Send(text, (int)strlen(text), MPI_CHAR, 0, 0, mb_job.control);
    free(text);
    json_decref(mine);
    return NULL;
}
