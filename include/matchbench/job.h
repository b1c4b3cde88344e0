/*
 * The job that a benchmark's steps run in. In a program without MPI the job is this one process,
 * and these calls still work.
 */
#ifndef MATCHBENCH_JOB_H
#define MATCHBENCH_JOB_H

#include <stdint.h>

#include "matchbench/status.h"

/* Collective over all ranks, from the main thread; so never from validate or state_needs. */
uint64_t mb_job_min(uint64_t value);
uint64_t mb_job_max(uint64_t value);

/*
 * For a failure that a step cannot return, because other ranks would wait for this one. Records
 * the case in progress as ended by `reason`, and ends every rank. Any thread may call it.
 */
_Noreturn void mb_abandon(mb_status_t status, const char *reason);

/* The most bytes that this process has had resident. */
uint64_t mb_find_peak_memory(void);

/*
 * What it cost this rank to start MPI: MPI_Init_thread and the harness's first collectives, which
 * count because libraries connect lazily. It is taken once, before any case or wait for a turn.
 */
typedef struct {
    uint64_t nanoseconds;
    uint64_t peak_bytes; /* resident, up to the end of that time; 0 where unknown */
} mb_startup_t;

mb_startup_t mb_job_startup(void);

#endif
