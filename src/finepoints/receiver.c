#include <stdlib.h>
#include <string.h>

#include "finepoints/receiver.h"

enum { SMALLEST_SEGMENT = 32768 };

static int count_regions(const fp_channel_t *channel) {
    return channel->partitions > 1 ? 2 : 1;
}

/* A window holds only so many regions, and none twice. Without room, this channel uses sends. */
static bool attach(fp_channel_t *channel) {
    MPI_Win window = channel->comm->wire->window;
    const fp_layout_t *layout = &channel->layout;
    char *flags = (char *)channel->receiver.flags;
    if (!fp_wire_favours_rma(channel->comm->wire, channel->peer_on_wire, layout->size) ||
        channel->comm->wire->spare_regions < count_regions(channel) ||
        MPI_Win_attach(window, layout->bytes, (MPI_Aint)layout->size) != MPI_SUCCESS) {
        return false;
    }
    if (channel->partitions > 1 &&
        MPI_Win_attach(window, flags, channel->partitions) != MPI_SUCCESS) {
        MPI_Win_detach(window, layout->bytes);
        return false;
    }
    channel->comm->wire->spare_regions -= count_regions(channel);
    return true;
}

static int64_t choose_segments(const fp_channel_t *channel) {
    size_t size = channel->layout.size;
    size_t wanted = channel->partitions > 1 ? channel->partitions : size / SMALLEST_SEGMENT;
    wanted = wanted > FP_MAX_SEGMENTS ? FP_MAX_SEGMENTS : wanted;
    wanted = wanted > size ? size : wanted;
    return wanted == 0 ? 1 : (int64_t)wanted;
}

void fp_receiver_prepare_offer(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    MPI_Aint data, flags;
    MPI_Get_address(channel->layout.bytes, &data);
    MPI_Get_address((char *)receiver->flags, &flags);
    receiver->is_attached = attach(channel);
    channel->own.segments = receiver->is_attached ? 0 : choose_segments(channel);
    channel->own.data_address = data;
    channel->own.flags_address = flags;
}

bool fp_receiver_init(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    receiver->flags = calloc(channel->partitions, 1);
    receiver->unpacked = calloc(channel->partitions, sizeof(bool));
    return receiver->flags != NULL && receiver->unpacked != NULL;
}

static void withdraw_receives(fp_channel_t *channel) {
    for (int i = 0; i < FP_MAX_SEGMENTS; i++) {
        fp_withdraw_receive(&channel->transfers[i]);
    }
}

static void withdraw_round(fp_channel_t *channel) {
    withdraw_receives(channel);
    fp_onward.Wait(&channel->transfers[FP_MAX_SEGMENTS], MPI_STATUS_IGNORE);
}

void fp_receiver_release(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    withdraw_round(channel);
    if (receiver->is_attached) {
        MPI_Win_detach(channel->comm->wire->window, channel->layout.bytes);
        channel->comm->wire->spare_regions += count_regions(channel);
    }
    if (receiver->is_attached && channel->partitions > 1) {
        MPI_Win_detach(channel->comm->wire->window, (char *)receiver->flags);
    }
    free((char *)receiver->flags);
    free(receiver->unpacked);
}

void fp_receiver_start(fp_channel_t *channel) {
    memset((char *)channel->receiver.flags, 0, channel->partitions);
    memset(channel->receiver.unpacked, 0, channel->partitions * sizeof(bool));
    channel->receiver.is_open = channel->receiver.is_copy = false;
}

static size_t count_messages(const fp_channel_t *channel) {
    bool is_one = channel->receiver.is_copy || channel->own.segments == 0;
    return is_one ? 1 : (size_t)channel->own.segments;
}

static void open_round(fp_channel_t *channel) {
    const fp_layout_t *layout = &channel->layout;
    const fp_wire_t *wire = channel->comm->wire;
    size_t messages = count_messages(channel);
    for (size_t i = 0; i < messages; i++) {
        size_t begin = fp_cut(layout->size, messages, i);
        MPI_Irecv(layout->bytes + begin, (int)(fp_cut(layout->size, messages, i + 1) - begin),
                  MPI_BYTE, channel->peer_on_wire,
                  fp_find_round_tag(channel, &channel->own) + (int)i, wire->rounds,
                  &channel->transfers[i]);
    }
    if (channel->receiver.is_attached) {
        MPI_Win_sync(wire->window);
        MPI_Isend(&channel->own.serial, sizeof channel->own.serial, MPI_CHAR, channel->peer_on_wire,
                  channel->own.first_tag + FP_GO_TAG, wire->rounds,
                  &channel->transfers[FP_MAX_SEGMENTS]);
    }
    channel->receiver.is_open = true;
}

/* A copy takes the place of the whole round, so the receives that it replaces have had nothing. */
static void look_for_copy(fp_channel_t *channel) {
    int found, tag = fp_find_copy_tag(channel, &channel->theirs);
    MPI_Comm control = channel->comm->wire->control;
    MPI_Iprobe(channel->peer_on_wire, tag, control, &found, MPI_STATUS_IGNORE);
    if (found) {
        withdraw_receives(channel);
        MPI_Irecv(channel->layout.bytes, (int)channel->layout.size, MPI_BYTE, channel->peer_on_wire,
                  tag, control, &channel->transfers[0]);
        channel->receiver.is_copy = true;
    }
}

static fp_range_t find_elements(const fp_channel_t *channel, uint32_t partition) {
    size_t elements = channel->layout.elements;
    return (fp_range_t){(uint32_t)fp_cut(elements, channel->partitions, partition),
                        (uint32_t)fp_cut(elements, channel->partitions, partition + 1)};
}

/* Once only, because the program may change a partition that it has seen arrive. */
static void deliver(fp_channel_t *channel, uint32_t partition) {
    if (!channel->receiver.unpacked[partition]) {
        fp_layout_unpack(&channel->layout, find_elements(channel, partition));
        channel->receiver.unpacked[partition] = true;
    }
}

static void finish_round(fp_channel_t *channel) {
    if (channel->receiver.is_attached) {
        MPI_Win_sync(channel->comm->wire->window);
    }
    bool is_packed = channel->layout.bytes != channel->layout.buffer;
    for (uint32_t partition = 0; is_packed && partition < channel->partitions; partition++) {
        deliver(channel, partition);
    }
    channel->state = FP_COMPLETE;
}

void fp_receiver_advance(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    if (channel->state != FP_ACTIVE) {
        return;
    }
    if (channel->error != MPI_SUCCESS || channel->peer == MPI_PROC_NULL) {
        withdraw_round(channel);
        channel->state = FP_COMPLETE;
        return;
    }
    /* One step at a time, because every test and probe costs a pass through MPI's progress. */
    if (receiver->has_offered && !receiver->is_open) {
        open_round(channel);
    } else if (channel->has_met && fp_test_transfers(channel)) {
        finish_round(channel);
    } else if (channel->has_met && channel->round <= FP_ROUNDS_THAT_MAY_BE_COPIED &&
               !receiver->is_copy) {
        look_for_copy(channel);
    }
}

static bool have_segments_arrived(fp_channel_t *channel, fp_range_t elements) {
    const fp_layout_t *layout = &channel->layout;
    size_t segments = count_messages(channel);
    size_t last = fp_find_part(layout->size, segments, elements.end * layout->element_size - 1);
    int arrived = 1;
    for (size_t i = fp_find_part(layout->size, segments, elements.begin * layout->element_size);
         arrived && i <= last; i++) {
        fp_onward.Test(&channel->transfers[i], &arrived, MPI_STATUS_IGNORE);
    }
    return arrived;
}

bool fp_receiver_has_partition(fp_channel_t *channel, uint32_t partition) {
    fp_range_t elements = find_elements(channel, partition);
    if (channel->state != FP_ACTIVE || elements.begin == elements.end ||
        channel->layout.size == 0) {
        return true;
    }
    if (!channel->receiver.is_open) {
        return false;
    }
    bool arrived = channel->receiver.is_attached ? channel->receiver.flags[partition] != 0
                                                 : have_segments_arrived(channel, elements);
    if (arrived && channel->receiver.is_attached) {
        MPI_Win_sync(channel->comm->wire->window); /* the data is read only after its flag */
    }
    if (arrived) {
        deliver(channel, partition);
    }
    return arrived;
}
