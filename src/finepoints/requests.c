/* MPI's calls on one request. One that is not ours is passed on. */
#include <sched.h>

#include "finepoints/meeting.h"
#include "finepoints/progress.h"
#include "finepoints/registry.h"
#include "finepoints/requests.h"
#include "finepoints/rounds.h"

bool fp_request_is_done(fp_channel_t *channel) {
    fp_lock();
    fp_channel_resume(channel);
    fp_make_progress();
    fp_channel_advance(channel);
    bool is_done = channel->state != FP_ACTIVE;
    fp_unlock();
    return is_done;
}

static void dispose(fp_channel_t *channel) {
    fp_serve_line();
    fp_meeting_dispose(channel);
}

int fp_request_collect(fp_channel_t *channel, MPI_Request *request, MPI_Status *status) {
    fp_lock();
    int error = fp_channel_collect(channel, status);
    fp_unlock();
    fp_channel_raise(channel, error);
    if (channel->comm == NULL) {
        fp_lock();
        dispose(channel);
        fp_unlock();
        *request = MPI_REQUEST_NULL;
    }
    return error;
}

/* Now and then a waiter lets the threads that it is waiting for have its CPU. */
void fp_pause(unsigned *polls) {
    if (++*polls % 256 == 0) {
        sched_yield();
    }
}

/* Even a call on one of MPI's own requests sends what other threads have had to leave. */
static fp_channel_t *find(const MPI_Request *request) {
    fp_try_to_serve_line();
    return request == NULL ? NULL : fp_registry_find(*request);
}

int MPI_Start(MPI_Request *request) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return fp_onward.Start(request);
    }
    fp_lock();
    bool is_refused = channel->rearms ? fp_channel_is_busy(channel) : channel->state != FP_INACTIVE;
    if (!is_refused && channel->state == FP_INACTIVE) {
        if (!channel->has_met) {
            fp_meeting_poll(channel->comm->wire);
        }
        fp_channel_start(channel);
    }
    channel->is_unused = false;
    fp_unlock();
    return fp_channel_raise(channel, is_refused ? MPI_ERR_REQUEST : MPI_SUCCESS);
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return fp_onward.Test(request, flag, status);
    }
    *flag = fp_request_is_done(channel);
    return *flag ? fp_request_collect(channel, request, status) : MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return fp_onward.Wait(request, status);
    }
    for (unsigned polls = 0; !fp_request_is_done(channel);) {
        fp_pause(&polls);
    }
    return fp_request_collect(channel, request, status);
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status) {
    fp_channel_t *channel = find(&request);
    if (channel == NULL) {
        return fp_onward.Request_get_status(request, flag, status);
    }
    *flag = fp_request_is_done(channel);
    if (*flag) {
        fp_channel_describe(channel, status);
    }
    return MPI_SUCCESS;
}

int MPI_Request_free(MPI_Request *request) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return fp_onward.Request_free(request);
    }
    fp_lock();
    bool is_busy = fp_channel_is_busy(channel);
    if (!is_busy) {
        dispose(channel);
        *request = MPI_REQUEST_NULL;
    }
    fp_unlock();
    return is_busy ? fp_channel_raise(channel, MPI_ERR_REQUEST) : MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request) {
    const fp_channel_t *channel = find(request);
    return channel == NULL ? fp_onward.Cancel(request) : fp_channel_raise(channel, MPI_ERR_REQUEST);
}
