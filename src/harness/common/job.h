/*
 * The ranks of this run. Before mb_job_start, and in a program that never calls it, the job is
 * this one process, and the collective calls here still work.
 */
#ifndef MB_HARNESS_JOB_H
#define MB_HARNESS_JOB_H

#include "matchbench/benchmark_mpi.h"
#include "matchbench/job.h"

typedef struct {
    bool started;
    int rank;
    int ranks;
    int thread_level;
    mb_threading_t threading;    /* the least that any library granted to any rank */
    const mb_runtime_t *runtime; /* once it has started */
    MPI_Comm control;
    MPI_Comm host;        /* the ranks that share this one's memory */
    mb_startup_t startup; /* mb_job_start gives the time, and its caller the memory */
} mb_job_t;

extern mb_job_t mb_job;

void mb_job_start(bool threaded);
void mb_job_start_runtime(const mb_runtime_t *runtime, json_t *environment);

/*
 * Where the runtime crashes in here, this says so on standard error: in words, and with
 * `adds_record` as a "shutdown" record too. A failed `verdict` stays the exit code.
 */
void mb_job_finish(const char *program, mb_status_t verdict, bool adds_record);

/* Records that an MPI call failed, and ends the job. */
void mb_job_fail_on(int mpi_code);

/* Collective. Gives every rank the status and the message of the lowest rank that failed. */
mb_status_t mb_job_agree(mb_status_t status, mb_error_t *error);

/* Collective. */
double mb_job_sum_on_host(double value);

/* Collective. Takes `mine`, and returns an array by rank on rank 0 and NULL elsewhere. */
json_t *mb_job_gather(json_t *mine);

#endif
