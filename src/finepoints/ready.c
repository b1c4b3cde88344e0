/* The ready calls, and FP_Parrived. */
#include "finepoints/progress.h"
#include "finepoints/ranges.h"
#include "finepoints/receiver.h"
#include "finepoints/registry.h"
#include "finepoints/rounds.h"

static int refuse(const fp_channel_t *channel, int error) {
    if (channel != NULL) {
        return fp_channel_raise(channel, error);
    }
    return fp_may_call_mpi() ? fp_raise(MPI_COMM_WORLD, error) : error;
}

static int check_sending(const fp_channel_t *channel) {
    if (channel == NULL || !channel->sends) {
        return MPI_ERR_REQUEST;
    }
    int error = atomic_load_explicit(&channel->error, memory_order_relaxed);
    fp_state_t state = atomic_load_explicit(&channel->state, memory_order_acquire);
    return error != MPI_SUCCESS ? error : state == FP_INACTIVE ? MPI_ERR_REQUEST : MPI_SUCCESS;
}

/*
 * One atomic addition gives the call its slot in the log, and says whether it ends the round or
 * brings the elements past the next multiple of the threshold. Returns whether a transfer is due.
 */
static inline bool log_range(fp_channel_t *channel, fp_range_t range, int *error) {
    fp_sender_t *sender = &channel->sender;
    uint32_t elements = range.end - range.begin;
    uint64_t tally = atomic_fetch_add(sender->tally, (uint64_t)1 << FP_TALLY_SHIFT | elements);
    uint64_t slot = tally >> FP_TALLY_SHIFT;
    uint32_t before = (uint32_t)tally;
    if (slot >= channel->partitions) {
        *error = MPI_ERR_ARG;
        return false;
    }
    bool is_due = slot + 1 == channel->partitions || elements >= sender->threshold ||
                  before % sender->threshold + elements >= sender->threshold;
    if (is_due) {
        atomic_store(&sender->transfer_due, true);
        fp_join_line(channel);
    }
    /* After this store the round may end, and the channel is no longer this call's to touch. */
    atomic_store_explicit(&sender->log[slot], FP_LOGGED | (uint64_t)range.begin << 32 | range.end,
                          memory_order_release);
    return is_due;
}

static inline int check_partition(const fp_channel_t *channel, int partition) {
    bool has_equal_shares = channel->sender.equal_share > 0 || channel->layout.elements == 0;
    bool is_valid = has_equal_shares && partition >= 0 &&
                    (uint32_t)partition < channel->partitions &&
                    !atomic_load_explicit(&channel->sender.marked[partition], memory_order_relaxed);
    return is_valid ? MPI_SUCCESS : MPI_ERR_ARG;
}

/* Two threads that mark one partition at the same moment are caught when the log is read. */
static inline bool log_partition(fp_channel_t *channel, int partition, int *error) {
    uint32_t share = channel->sender.equal_share;
    atomic_store_explicit(&channel->sender.marked[partition], true, memory_order_relaxed);
    return log_range(channel,
                     (fp_range_t){(uint32_t)partition * share, (uint32_t)(partition + 1) * share},
                     error);
}

static inline int conclude(fp_channel_t *channel, bool is_due, int error) {
    if (error != MPI_SUCCESS) {
        return refuse(channel, error);
    }
    if (is_due) {
        fp_try_to_serve_line();
    }
    return MPI_SUCCESS;
}

int FP_Pready(int partition, MPI_Request request) {
    fp_channel_t *channel = fp_registry_find(request);
    int error = check_sending(channel);
    error = error == MPI_SUCCESS ? check_partition(channel, partition) : error;
    bool is_due = error == MPI_SUCCESS && log_partition(channel, partition, &error);
    return conclude(channel, is_due, error);
}

/* `list` is NULL for the partitions from `first` on. Nothing is marked unless all can be. */
static int mark_many(MPI_Request request, const int *list, int first, int64_t length) {
    fp_channel_t *channel = fp_registry_find(request);
    int error = check_sending(channel);
    error =
        error == MPI_SUCCESS && (length < 0 || length > channel->partitions) ? MPI_ERR_ARG : error;
    int checked = 0;
    for (; error == MPI_SUCCESS && checked < length; checked++) {
        int partition = list != NULL ? list[checked] : first + checked;
        error = check_partition(channel, partition);
        if (error != MPI_SUCCESS) {
            break;
        }
        atomic_store_explicit(&channel->sender.marked[partition], true, memory_order_relaxed);
    }
    bool is_refused = error != MPI_SUCCESS, is_due = false;
    for (int i = 0; i < checked; i++) {
        int partition = list != NULL ? list[i] : first + i;
        if (is_refused) {
            atomic_store_explicit(&channel->sender.marked[partition], false, memory_order_relaxed);
        } else {
            is_due |= log_partition(channel, partition, &error);
        }
    }
    return conclude(channel, is_due, error);
}

int FP_Pready_range(int first, int last, MPI_Request request) {
    return mark_many(request, NULL, first, last < first ? -1 : (int64_t)last - first + 1);
}

int FP_Pready_list(int length, const int partitions[], MPI_Request request) {
    return mark_many(request, partitions, 0, partitions == NULL && length != 0 ? -1 : length);
}

static int check_elements(const fp_layout_t *layout, const char *buffer, int count,
                          MPI_Datatype type, int offset) {
    if (type != layout->user_type) {
        return MPI_ERR_TYPE;
    }
    if (count < 0 || offset < 0 || (size_t)offset + (size_t)count > layout->elements) {
        return count < 0 ? MPI_ERR_COUNT : MPI_ERR_ARG;
    }
    bool is_ours = buffer == layout->buffer || buffer == layout->buffer + offset * layout->extent;
    return is_ours ? MPI_SUCCESS : MPI_ERR_BUFFER;
}

/* Only a look at all earlier ranges can check one that is not an equal share, and that needs the
 * lock. */
static bool log_uneven(fp_channel_t *channel, fp_range_t range, int *error) {
    fp_lock();
    fp_ranges_read_log(channel);
    *error = fp_ranges_overlap(&channel->sender, range) ? MPI_ERR_ARG : MPI_SUCCESS;
    bool is_due = *error == MPI_SUCCESS && log_range(channel, range, error);
    fp_unlock();
    return is_due;
}

int FP_Pready_at(const void *buf, int count, MPI_Datatype type, int offset, MPI_Request *request) {
    fp_channel_t *channel = request == NULL ? NULL : fp_registry_find(*request);
    int error = check_sending(channel);
    error =
        error == MPI_SUCCESS ? check_elements(&channel->layout, buf, count, type, offset) : error;
    if (error != MPI_SUCCESS) {
        return refuse(channel, error);
    }
    bool is_due;
    if (count > 0 && (uint32_t)count == channel->sender.equal_share && offset % count == 0) {
        error = check_partition(channel, offset / count);
        is_due = error == MPI_SUCCESS && log_partition(channel, offset / count, &error);
    } else {
        is_due =
            log_uneven(channel, (fp_range_t){(uint32_t)offset, (uint32_t)(offset + count)}, &error);
    }
    return conclude(channel, is_due, error);
}

int FP_Parrived(MPI_Request request, int partition, int *flag) {
    fp_channel_t *channel = fp_registry_find(request);
    *flag = request == MPI_REQUEST_NULL;
    if (channel == NULL || channel->sends) {
        return *flag ? MPI_SUCCESS : refuse(channel, MPI_ERR_REQUEST);
    }
    if (partition < 0 || (uint32_t)partition >= channel->partitions) {
        return refuse(channel, MPI_ERR_ARG);
    }
    fp_lock();
    fp_channel_resume(channel);
    fp_make_progress();
    fp_channel_advance(channel);
    *flag = fp_receiver_has_partition(channel, (uint32_t)partition);
    fp_unlock();
    return fp_channel_raise(channel, channel->error);
}
