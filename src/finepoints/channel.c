/* A channel's rounds: start, advance, collect. */
#include <stdlib.h>

#include "finepoints/internal.h"

int fp_channel_raise(const fp_channel_t *channel, int error) {
    if (!fp_may_call_mpi()) {
        return error;
    }
    return fp_raise(channel->context != NULL ? channel->context->user : channel->comm, error);
}

bool fp_test_transfers(fp_channel_t *channel) {
    int done;
    MPI_Status statuses[FP_MAX_SEGMENTS + 1];
    PMPI_Testall(FP_MAX_SEGMENTS + 1, channel->transfers, &done, statuses);
    return done;
}

void fp_channel_start(fp_channel_t *channel) {
    if (channel->sends) {
        fp_sender_start(channel);
    } else {
        fp_receiver_start(channel);
    }
    channel->state = FP_ACTIVE;
    fp_channel_advance(channel);
    if (fp_channel_needs_helper(channel)) {
        fp_call_helper();
    }
}

void fp_channel_resume(fp_channel_t *channel) {
    channel->is_unused = false;
    if (channel->rearms && channel->state == FP_INACTIVE) {
        fp_channel_start(channel);
    }
}

void fp_channel_advance(fp_channel_t *channel) {
    if (channel->sends) {
        fp_sender_advance(channel);
    } else {
        fp_receiver_advance(channel);
    }
}

bool fp_channel_needs_helper(const fp_channel_t *channel) {
    if (channel->sends) {
        return fp_sender_needs_helper(channel);
    }
    bool awaits_hello = !channel->has_met && !channel->receiver.has_offered;
    return awaits_hello || (channel->state == FP_ACTIVE && !channel->receiver.is_open);
}

void fp_channel_describe(const fp_channel_t *channel, MPI_Status *status) {
    if (status == MPI_STATUS_IGNORE) {
        return;
    }
    bool has_data =
        channel->state == FP_COMPLETE && !channel->sends && channel->error == MPI_SUCCESS;
    bool is_null = channel->peer == MPI_PROC_NULL;
    status->MPI_SOURCE = has_data ? channel->peer : MPI_ANY_SOURCE;
    status->MPI_TAG = has_data && !is_null ? channel->tag : MPI_ANY_TAG;
    MPI_Status_set_elements(status, MPI_BYTE, has_data && !is_null ? (int)channel->layout.size : 0);
    MPI_Status_set_cancelled(status, 0);
}

int fp_channel_collect(fp_channel_t *channel, MPI_Status *status) {
    fp_channel_describe(channel, status);
    if (channel->state != FP_COMPLETE) {
        return MPI_SUCCESS;
    }
    int error = channel->sends && channel->sender.is_miscounted ? MPI_ERR_ARG : channel->error;
    channel->state = FP_INACTIVE;
    /* A receive stays shut, because the program is about to read its buffer. */
    if (channel->rearms && channel->sends && channel->context != NULL) {
        fp_channel_start(channel);
    }
    return error;
}

/* The paper's requests are active from the start, but busy only once the program has used them. */
bool fp_channel_is_busy(const fp_channel_t *channel) {
    if (channel->state == FP_INACTIVE || channel->error != MPI_SUCCESS) {
        return false;
    }
    if (channel->rearms) {
        return channel->sends ? fp_count_calls(&channel->sender) > 0 : !channel->is_unused;
    }
    return true;
}

void fp_withdraw_receive(MPI_Request *request) {
    if (*request != MPI_REQUEST_NULL) {
        PMPI_Cancel(request);
        PMPI_Wait(request, MPI_STATUS_IGNORE);
    }
}

void fp_channel_destroy(fp_channel_t *channel) {
    fp_registry_remove(channel);
    fp_withdraw_receive(&channel->meeting_in);
    PMPI_Wait(&channel->meeting_out, MPI_STATUS_IGNORE);
    if (channel->sends) {
        fp_sender_release(channel);
    } else {
        fp_receiver_release(channel);
    }
    if (channel->context != NULL) {
        channel->context->channels--;
    }
    fp_layout_release(&channel->layout);
    free(channel);
}
