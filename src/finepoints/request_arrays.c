/* MPI's calls on arrays of requests, which may mix ours with its own. */
#include "finepoints/progress.h"
#include "finepoints/registry.h"
#include "finepoints/requests.h"
#include "finepoints/rounds.h"

static bool has_ours(int count, const MPI_Request requests[]) {
    fp_try_to_serve_line();
    for (int i = 0; requests != NULL && i < count; i++) {
        if (fp_registry_find(requests[i]) != NULL) {
            return true;
        }
    }
    return false;
}

static MPI_Status *status_at(MPI_Status statuses[], int index) {
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

/* In the calls with many statuses, each error goes into its own. */
static int note_error(int overall, int error, MPI_Status *status) {
    if (status != MPI_STATUS_IGNORE) {
        status->MPI_ERROR = error;
    }
    return error == MPI_SUCCESS ? overall : MPI_ERR_IN_STATUS;
}

int MPI_Startall(int count, MPI_Request array_of_requests[]) {
    if (!has_ours(count, array_of_requests)) {
        return fp_onward.Startall(count, array_of_requests);
    }
    int error = MPI_SUCCESS;
    for (int i = 0; error == MPI_SUCCESS && i < count; i++) {
        error = MPI_Start(&array_of_requests[i]);
    }
    return error;
}

/* Asking after a receive of the paper's is what opens it, so all are asked before any is awaited.
 */
static void resume_all(int count, const MPI_Request requests[]) {
    fp_lock();
    for (int i = 0; i < count; i++) {
        fp_channel_t *channel = fp_registry_find(requests[i]);
        if (channel != NULL) {
            fp_channel_resume(channel);
        }
    }
    fp_unlock();
}

static bool is_done(MPI_Request request) {
    fp_channel_t *channel = fp_registry_find(request);
    int done;
    if (channel == NULL) {
        fp_onward.Request_get_status(request, &done, MPI_STATUS_IGNORE);
        return done;
    }
    fp_lock();
    fp_channel_advance(channel);
    done = channel->state != FP_ACTIVE;
    fp_unlock();
    return done;
}

/* Gives the position of the first that is not done, from `first` on. */
static int skip_done(int first, int count, const MPI_Request requests[]) {
    fp_lock();
    fp_make_progress();
    fp_unlock();
    while (first < count && is_done(requests[first])) {
        first++;
    }
    return first;
}

static int collect_all(int count, MPI_Request requests[], MPI_Status statuses[]) {
    int overall = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        MPI_Status *status = status_at(statuses, i);
        fp_channel_t *channel = fp_registry_find(requests[i]);
        int error = channel == NULL ? fp_onward.Wait(&requests[i], status)
                                    : fp_request_collect(channel, &requests[i], status);
        overall = note_error(overall, error, status);
    }
    return overall;
}

int MPI_Testall(int count, MPI_Request array_of_requests[], int *flag,
                MPI_Status array_of_statuses[]) {
    if (!has_ours(count, array_of_requests)) {
        return fp_onward.Testall(count, array_of_requests, flag, array_of_statuses);
    }
    resume_all(count, array_of_requests);
    *flag = skip_done(0, count, array_of_requests) == count;
    return *flag ? collect_all(count, array_of_requests, array_of_statuses) : MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[]) {
    if (!has_ours(count, array_of_requests)) {
        return fp_onward.Waitall(count, array_of_requests, array_of_statuses);
    }
    resume_all(count, array_of_requests);
    unsigned polls = 0;
    for (int done = 0; (done = skip_done(done, count, array_of_requests)) < count;) {
        fp_pause(&polls);
    }
    return collect_all(count, array_of_requests, array_of_statuses);
}

/* A loop over the any and some calls collects one receive at a time, and may read them at its end.
 */
static void reopen_once_all_are_shut(int count, const MPI_Request requests[]) {
    bool are_all_shut = true;
    fp_lock();
    for (int pass = 0; pass < 2 && are_all_shut; pass++) {
        for (int i = 0; i < count; i++) {
            fp_channel_t *channel = fp_registry_find(requests[i]);
            if (channel == NULL || channel->sends || !channel->rearms) {
                continue;
            }
            if (pass == 0) {
                are_all_shut = are_all_shut && channel->state == FP_INACTIVE;
            } else {
                fp_channel_resume(channel);
            }
        }
    }
    fp_unlock();
}

typedef enum { INACTIVE, PENDING, COLLECTED } outcome_t;

static outcome_t test_one(MPI_Request *request, MPI_Status *status, int *error) {
    fp_channel_t *channel = fp_registry_find(*request);
    *error = MPI_SUCCESS;
    if (channel == NULL) {
        int index, done;
        *error = fp_onward.Testany(1, request, &index, &done, status);
        return !done ? PENDING : index == MPI_UNDEFINED ? INACTIVE : COLLECTED;
    }
    bool was_active = channel->state != FP_INACTIVE;
    if (was_active && !fp_request_is_done(channel)) {
        return PENDING;
    }
    *error = fp_request_collect(channel, request, status);
    return was_active ? COLLECTED : INACTIVE;
}

int MPI_Testany(int count, MPI_Request array_of_requests[], int *index, int *flag,
                MPI_Status *status) {
    if (!has_ours(count, array_of_requests)) {
        return fp_onward.Testany(count, array_of_requests, index, flag, status);
    }
    reopen_once_all_are_shut(count, array_of_requests);
    *flag = 1;
    *index = MPI_UNDEFINED;
    for (int i = 0; i < count; i++) {
        int error;
        outcome_t outcome = test_one(&array_of_requests[i], status, &error);
        if (outcome == COLLECTED) {
            *flag = 1;
            *index = i;
            return error;
        }
        *flag = *flag && outcome == INACTIVE;
    }
    return MPI_SUCCESS;
}

int MPI_Waitany(int count, MPI_Request array_of_requests[], int *index, MPI_Status *status) {
    if (!has_ours(count, array_of_requests)) {
        return fp_onward.Waitany(count, array_of_requests, index, status);
    }
    int done = 0, error = MPI_SUCCESS;
    for (unsigned polls = 0; !done; fp_pause(&polls)) {
        error = MPI_Testany(count, array_of_requests, index, &done, status);
    }
    return error;
}

int MPI_Testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status array_of_statuses[]) {
    if (!has_ours(incount, array_of_requests)) {
        return fp_onward.Testsome(incount, array_of_requests, outcount, array_of_indices,
                                  array_of_statuses);
    }
    reopen_once_all_are_shut(incount, array_of_requests);
    int overall = MPI_SUCCESS;
    bool any_active = false;
    *outcount = 0;
    for (int i = 0; i < incount; i++) {
        int error;
        MPI_Status *status = status_at(array_of_statuses, *outcount);
        outcome_t outcome = test_one(&array_of_requests[i], status, &error);
        any_active = any_active || outcome != INACTIVE;
        if (outcome == COLLECTED) {
            overall = note_error(overall, error, status);
            array_of_indices[(*outcount)++] = i;
        }
    }
    *outcount = any_active ? *outcount : MPI_UNDEFINED;
    return overall;
}

int MPI_Waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status array_of_statuses[]) {
    if (!has_ours(incount, array_of_requests)) {
        return fp_onward.Waitsome(incount, array_of_requests, outcount, array_of_indices,
                                  array_of_statuses);
    }
    int error = MPI_SUCCESS;
    *outcount = 0;
    for (unsigned polls = 0; *outcount == 0; fp_pause(&polls)) {
        error =
            MPI_Testsome(incount, array_of_requests, outcount, array_of_indices, array_of_statuses);
    }
    return error;
}
