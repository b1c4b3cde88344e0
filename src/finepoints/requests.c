/* MPI's calls on one request, through PMPI. A request that is not ours goes straight to MPI. */
#include <sched.h>

#include "finepoints/internal.h"

bool fp_request_is_done(fp_channel_t *channel) {
    fp_lock();
    fp_channel_resume(channel);
    fp_advance_all();
    bool is_done = channel->state != FP_ACTIVE;
    fp_unlock();
    return is_done;
}

int fp_request_collect(fp_channel_t *channel, MPI_Request *request, MPI_Status *status) {
    fp_lock();
    int error = fp_channel_collect(channel, status);
    fp_unlock();
    fp_channel_raise(channel, error);
    if (channel->context == NULL) {
        fp_lock();
        fp_channel_destroy(channel);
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

static fp_channel_t *find(const MPI_Request *request) {
    return request == NULL ? NULL : fp_registry_find(*request);
}

int MPI_Start(MPI_Request *request) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return PMPI_Start(request);
    }
    fp_lock();
    bool is_refused = channel->rearms ? fp_channel_is_busy(channel) : channel->state != FP_INACTIVE;
    if (!is_refused && channel->state == FP_INACTIVE) {
        fp_channel_start(channel);
    }
    channel->is_unused = false;
    fp_unlock();
    return fp_channel_raise(channel, is_refused ? MPI_ERR_REQUEST : MPI_SUCCESS);
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return PMPI_Test(request, flag, status);
    }
    *flag = fp_request_is_done(channel);
    return *flag ? fp_request_collect(channel, request, status) : MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    fp_channel_t *channel = find(request);
    if (channel == NULL) {
        return PMPI_Wait(request, status);
    }
    for (unsigned polls = 0; !fp_request_is_done(channel);) {
        fp_pause(&polls);
    }
    return fp_request_collect(channel, request, status);
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status) {
    fp_channel_t *channel = find(&request);
    if (channel == NULL) {
        return PMPI_Request_get_status(request, flag, status);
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
        return PMPI_Request_free(request);
    }
    fp_lock();
    bool is_busy = fp_channel_is_busy(channel);
    if (!is_busy) {
        fp_channel_destroy(channel);
        *request = MPI_REQUEST_NULL;
    }
    fp_unlock();
    return is_busy ? fp_channel_raise(channel, MPI_ERR_REQUEST) : MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request) {
    const fp_channel_t *channel = find(request);
    return channel == NULL ? PMPI_Cancel(request) : fp_channel_raise(channel, MPI_ERR_REQUEST);
}
