/* The start and end of a profile, and what it does only now and then. */
#include "probe/ob1_internal.h"

#include <pthread.h>
#include <stdio.h>

#include "ompi/proc/proc.h"

/* A sample that took longer was interrupted, and must not stand for its neighbours. */
enum { MOST_NS = 1000, MOST_NS_FOR_EACH_ITEM = 100 };

static uint64_t clock_floor_ns;

static void open_files(void) {
    int rank = (int)OMPI_PROC_MY_NAME->vpid;
    if (mb_ob1_params.profile_counts) {
        clock_floor_ns = mb_clock_measure_floor();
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
    profile->stream = mb_trace_find_stream(mb_profile_number_row(profile->row));
    if (profile->row->communicators > 1) {
        mb_ob1_profile_trace(profile, (mb_event_t){.kind = MB_EVENT_NEW_COMMUNICATOR});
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

void mb_ob1_profile_add_time(mb_ob1_profile_t *profile, mb_outcome_t outcome, uint32_t depth,
                             uint64_t time_ns) {
    uint64_t most_ns = MOST_NS + (uint64_t)depth * MOST_NS_FOR_EACH_ITEM;
    time_ns = time_ns > clock_floor_ns ? time_ns - clock_floor_ns : 0;
    time_ns = time_ns < most_ns ? time_ns : most_ns;
    profile->row->searches[outcome].time_ns +=
        profile->was_very_deep[mb_queue_of(outcome)] ? time_ns : time_ns * MB_SAMPLING_PERIOD;
    mb_profile_note_time();
}
