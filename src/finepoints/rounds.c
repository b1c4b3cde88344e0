#include "finepoints/rounds.h"

#include "finepoints/ranges.h"
#include "finepoints/receiver.h"
#include "finepoints/sender.h"

static TAILQ_HEAD(, fp_channel) watched = TAILQ_HEAD_INITIALIZER(watched);

static void set_watched(fp_channel_t *channel, bool is_watched) {
    if (is_watched && !channel->is_watched) {
        TAILQ_INSERT_TAIL(&watched, channel, among_watched);
    } else if (!is_watched && channel->is_watched) {
        TAILQ_REMOVE(&watched, channel, among_watched);
    }
    channel->is_watched = is_watched;
}

void fp_channel_start(fp_channel_t *channel) {
    if (channel->sends) {
        fp_sender_start(channel);
    } else {
        fp_receiver_start(channel);
    }
    channel->round++;
    channel->state = FP_ACTIVE;
    fp_channel_advance(channel);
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
        set_watched(channel, fp_sender_needs_watching(channel));
    } else {
        fp_receiver_advance(channel);
    }
}

void fp_advance_watched(void) {
    for (fp_channel_t *next = TAILQ_FIRST(&watched); next != NULL;) {
        fp_channel_t *channel = next;
        next = TAILQ_NEXT(channel, among_watched);
        fp_channel_advance(channel);
    }
}

bool fp_is_any_watched(void) {
    return !TAILQ_EMPTY(&watched);
}

uint64_t fp_find_shortest_timeout_ns(void) {
    uint64_t shortest = UINT64_MAX;
    const fp_channel_t *channel;
    TAILQ_FOREACH(channel, &watched, among_watched) {
        uint64_t timeout = channel->sender.timeout_ns;
        shortest = timeout > 0 && timeout < shortest ? timeout : shortest;
    }
    return shortest;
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
    if (channel->rearms && channel->sends && channel->comm != NULL) {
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

void fp_channel_release(fp_channel_t *channel) {
    set_watched(channel, false);
    if (channel->sends) {
        fp_sender_release(channel);
    } else {
        fp_receiver_release(channel);
    }
    if (channel->comm != NULL) {
        fp_wire_return_tags(channel->comm->wire, channel->own.first_tag);
        channel->comm->wire->channels--;
    }
    fp_layout_release(&channel->layout);
}
