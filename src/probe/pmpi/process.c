/* A process's life under the library: its start, its time in MPI, and its end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/tuning.h"
#include "identify_mpi/pml.h"
#include "probe/pmpi/clocks.h"
#include "probe/pmpi/communicators.h"
#include "probe/pmpi/quick_clock.h"
#include "probe/pmpi/requests.h"
#include "probe/pmpi/sites.h"
#include "probe/store.h"
#include "trace/files.h"

enum { CALLS_BETWEEN_SIGNS_OF_LIFE = 256, SHORTEST_WAIT_NS = 10000 };

mb_pmpi_process_t mb_pmpi;
_Thread_local __attribute__((tls_model("initial-exec"))) mb_pmpi_call_t mb_pmpi_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int threads_inside, threads_looking;
    uint64_t inside_since_ns, looked_ns, calls;
    mb_quick_clock_t clock;
} activity;

void mb_pmpi_lock(void) {
    if (mb_pmpi.is_threaded) {
        pthread_mutex_lock(&lock);
    }
}

void mb_pmpi_unlock(void) {
    if (activity.calls++ % CALLS_BETWEEN_SIGNS_OF_LIFE == 0) {
        mb_profile_note_time();
    }
    if (mb_pmpi.is_threaded) {
        pthread_mutex_unlock(&lock);
    }
}

uint64_t mb_pmpi_read_time(void) {
    return mb_pmpi.trace == NULL ? 0 : mb_quick_clock_read(&activity.clock);
}

void mb_pmpi_enter(mb_looking_t looking, const void *return_address) {
    mb_pmpi_call = (mb_pmpi_call_t){.is_inside = true, .return_address = return_address};
    if (mb_pmpi.trace == NULL) {
        return;
    }
    mb_pmpi_lock();
    uint64_t now = mb_quick_clock_read(&activity.clock);
    mb_pmpi_call.entered_ns = mb_pmpi.trace->ended_ns = now;
    mb_pmpi_call.looked_ns = activity.threads_looking > 0 ? now : activity.looked_ns;
    activity.threads_looking += looking == MB_LOOKS;
    if (activity.threads_inside++ == 0) {
        activity.inside_since_ns = now;
    }
    mb_pmpi_unlock();
}

void mb_pmpi_leave(mb_looking_t looking) {
    mb_pmpi_call.is_inside = false;
    if (mb_pmpi_call.entered_ns == 0) {
        return;
    }
    mb_pmpi_lock();
    uint64_t now = mb_pmpi.trace->ended_ns = mb_quick_clock_read(&activity.clock);
    bool has_waited = now - mb_pmpi_call.entered_ns >= SHORTEST_WAIT_NS;
    if (looking == MB_LOOKS || (looking == MB_LOOKS_IF_IT_WAITS && has_waited)) {
        activity.looked_ns = now;
    }
    activity.threads_looking -= looking == MB_LOOKS;
    if (--activity.threads_inside == 0) {
        mb_pmpi.trace->in_mpi_ns += now - activity.inside_since_ns;
    }
    mb_pmpi_unlock();
}

__attribute__((visibility("default"))) void matchbench_mark_count(bool begins) {
    mb_pmpi_lock();
    mb_calls_add((mb_call_t){.time_ns = activity.looked_ns,
                             .kind = begins ? MB_CALL_BEGIN_COUNT : MB_CALL_END_COUNT});
    mb_pmpi_unlock();
}

/* The fingerprint has to be taken under the variables that the launcher gave this job. */
static void store_settings(const char *folder) {
    int file = mb_file_create(folder, 0, "settings");
    if (file < 0) {
        return;
    }
    for (char **entry = environ; *entry != NULL; entry++) {
        if (mb_is_tuning_variable(*entry)) {
            dprintf(file, "%s%c", *entry, '\0');
        }
    }
    close(file);
}

static void start_trace(const char *folder, int rank, const mb_calls_header_t *job,
                        uint64_t most_bytes) {
    mb_calls_header_t *trace = mb_calls_open(folder, rank, most_bytes);
    if (trace == NULL) {
        return;
    }
    if (rank == 0) {
        store_settings(folder);
    }
    trace->job = job->job;
    trace->ranks = job->ranks;
    trace->at_start = job->at_start;
    trace->started_ns = trace->ended_ns = activity.looked_ns = mb_quick_clock_read(&activity.clock);
    snprintf(trace->pml, sizeof trace->pml, "%.15s", mb_find_selected_pml());
    mb_pmpi.trace = trace;
}

void mb_pmpi_start(void) {
    const char *folder = getenv(MB_PMPI_FOLDER_VARIABLE), *cap = getenv(MB_PMPI_TRACE_VARIABLE);
    if (folder == NULL) {
        return;
    }
    uint64_t trace_bytes = cap == NULL ? 0 : strtoull(cap, NULL, 10);
    int rank, ranks, level;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    PMPI_Query_thread(&level);
    mb_calls_header_t job = {.ranks = (uint64_t)ranks};
    if (trace_bytes > 0) {
        mb_clock_calibrate();
        /* Before anything that can fail, because the other ranks wait for this one. */
        job.job = mb_clocks_meet();
        job.at_start = mb_clocks_align();
    }
    if (!mb_profile_open(folder, "pmpi", rank, ranks) || !mb_requests_start() ||
        !mb_sites_start()) {
        return;
    }
    if (trace_bytes > 0) {
        start_trace(folder, rank, &job, trace_bytes);
    }
    mb_pmpi.is_threaded = level == MPI_THREAD_MULTIPLE;
    mb_pmpi.is_counting = mb_communicators_start();
}

/* A second alignment shows how far the clocks have drifted apart. */
void mb_pmpi_prepare_to_finish(void) {
    mb_alignment_t alignment = mb_clocks_align();
    if (mb_pmpi.trace != NULL) {
        mb_pmpi.trace->at_end = alignment;
    }
}
