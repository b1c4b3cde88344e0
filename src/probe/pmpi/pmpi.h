/*
 * The preloaded library's state. It sees a program's calls, and nothing of the queues. It always
 * counts them, and on request it also writes a call trace.
 */
#ifndef MB_PROBE_PMPI_H
#define MB_PROBE_PMPI_H

#include <mpi.h>
#include <stdbool.h>

#include "calls/writer.h"

#define MB_PMPI_FOLDER_VARIABLE "MATCHBENCH_PROFILE"
#define MB_PMPI_TRACE_VARIABLE "MATCHBENCH_PROFILE_TRACE_BYTES"

/* Fixed from MPI's start on. */
typedef struct {
    bool is_counting, is_threaded;
    mb_calls_header_t *trace; /* NULL without one */
} mb_pmpi_process_t;

/* Whether a call takes messages off the network, and so into the queues. */
typedef enum {
    MB_NEVER_LOOKS,
    MB_LOOKS_IF_IT_WAITS, /* a blocking send, which a small message leaves at once */
    MB_LOOKS
} mb_looking_t;

/* The call that this thread is in. The times are zero without a trace. */
typedef struct {
    bool is_inside;
    const void *return_address;
    uint64_t entered_ns;
    uint64_t looked_ns; /* when the process last looked at the network before this call */
} mb_pmpi_call_t;

extern mb_pmpi_process_t mb_pmpi;
extern _Thread_local __attribute__((tls_model("initial-exec"))) mb_pmpi_call_t mb_pmpi_call;

/* Calls are timed from now on. */
void mb_pmpi_begin_trace(mb_calls_header_t *trace);

void mb_pmpi_enter(mb_looking_t looking, const void *return_address);
void mb_pmpi_leave(mb_looking_t looking);

/* Under the lock. Zero without a trace. */
uint64_t mb_pmpi_read_time(void);

/* One lock guards all of this library's state. It is never held while a call can block. */
void mb_pmpi_lock(void);
void mb_pmpi_unlock(void);

#endif
