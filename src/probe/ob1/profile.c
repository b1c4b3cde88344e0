/* The start and end of a profile. */
#include "ompi_config.h"

#include "probe/ob1/profile.h"

#include <pthread.h>
#include <stdio.h>

#include "ompi/communicator/communicator.h"
#include "ompi/proc/proc.h"
#include "probe/ob1/settings.h"

static void open_files(void) {
    mb_recording_t recording = {mb_ob1_params.profile, mb_ob1_params.profile_counts,
                                mb_ob1_params.trace_bytes};
    mb_recording_start(recording, (int)OMPI_PROC_MY_NAME->vpid, (int)ompi_process_info.num_procs);
}

static void copy_name(const mb_ob1_profile_t *profile) {
    const char *name = profile->comm->c_name;
    if (name != NULL && (profile->comm->c_flags & OMPI_COMM_NAMEISSET)) {
        snprintf(profile->recorder.row->name, sizeof profile->recorder.row->name, "%.63s", name);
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
    uint64_t size = (uint64_t)comm->c_remote_group->grp_proc_count;
    if (!mb_ob1_params.profile_counts || !mb_recorder_attach(&profile->recorder, id, size)) {
        return false;
    }
    profile->comm = comm;
    mb_ob1_profile_name_engine(profile, "stock");
    copy_name(profile);
    return true;
}

void mb_ob1_profile_detach(mb_ob1_profile_t *profile) {
    if (profile->recorder.row != NULL) {
        copy_name(profile);
        mb_profile_release_row(profile->recorder.row);
    }
}

void mb_ob1_profile_finish(void) {
    mb_recording_finish();
}

void mb_ob1_profile_name_engine(mb_ob1_profile_t *profile, const char *name) {
    if (profile->recorder.row != NULL) {
        snprintf(profile->recorder.row->engine, sizeof profile->recorder.row->engine, "%s", name);
    }
}
