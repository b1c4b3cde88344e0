/* The start and end of a profile. */
#include "probe/ob1/internal.h"

#include <pthread.h>
#include <stdio.h>

#include "ompi/proc/proc.h"

uint64_t mb_ob1_clock_floor_ns;

static void open_files(void) {
    int rank = (int)OMPI_PROC_MY_NAME->vpid;
    if (mb_ob1_params.profile_counts) {
        mb_ob1_clock_floor_ns = mb_clock_measure_floor();
    }
    if (mb_profile_open(mb_ob1_params.profile, "probe", rank, (int)ompi_process_info.num_procs) &&
        mb_ob1_params.trace_bytes > 0) {
        mb_trace_open(mb_ob1_params.profile, rank, mb_ob1_params.trace_bytes);
    }
}

static void copy_name(const mb_ob1_profile_t *profile) {
    const char *name = profile->comm->c_name;
    if (name != NULL && (profile->comm->c_flags & OMPI_COMM_NAMEISSET)) {
        snprintf(profile->row->name, sizeof profile->row->name, "%.63s", name);
    }
}

bool mb_ob1_profile_attach(mb_ob1_profile_t *profile, ompi_communicator_t *comm) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (mb_ob1_params.profile == NULL || mb_ob1_params.profile[0] == '\0') {
        return false;
    }
    pthread_once(&once, open_files);
#if OMPI_MAJOR_VERSION >= 5
    uint64_t id = comm->c_index;
#else
    uint64_t id = comm->c_contextid;
#endif
    profile->row = mb_ob1_params.profile_counts
                       ? mb_profile_claim_row(id, (uint64_t)comm->c_remote_group->grp_proc_count)
                       : NULL;
    if (profile->row == NULL) {
        return false;
    }
    profile->comm = comm;
    profile->winning_below[MB_QUEUE_POSTED] = MB_USUAL_ODDS;
    profile->winning_below[MB_QUEUE_UNEXPECTED] = MB_USUAL_ODDS;
    profile->stream = mb_trace_find_stream(mb_profile_number_row(profile->row));
    if (profile->stream != NULL && profile->row->communicators > 1) {
        mb_stream_add(profile->stream, (mb_event_t){.kind = MB_EVENT_NEW_COMMUNICATOR});
    }
    mb_ob1_profile_name_engine(profile, "stock");
    copy_name(profile);
    return true;
}

void mb_ob1_profile_detach(mb_ob1_profile_t *profile) {
    if (profile->row != NULL) {
        copy_name(profile);
        mb_profile_release_row(profile->row);
    }
}

void mb_ob1_profile_finish(void) {
    mb_profile_finish();
    mb_trace_end(MB_TRACE_COMPLETE);
}

void mb_ob1_profile_name_engine(mb_ob1_profile_t *profile, const char *name) {
    if (profile->row != NULL) {
        snprintf(profile->row->engine, sizeof profile->row->engine, "%s", name);
    }
}
