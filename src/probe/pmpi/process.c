/* A process's life under the library: its start and its end. */
#include "probe/pmpi/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/tuning.h"
#include "identify_mpi/pml.h"
#include "probe/clock.h"
#include "probe/pmpi/clocks.h"
#include "probe/pmpi/communicators.h"
#include "probe/pmpi/requests.h"
#include "probe/pmpi/sites.h"
#include "probe/store.h"
#include "trace/files.h"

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
    snprintf(trace->pml, sizeof trace->pml, "%.15s", mb_find_selected_pml());
    mb_pmpi_begin_trace(trace);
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
