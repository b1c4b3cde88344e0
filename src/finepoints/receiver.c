/* The receiving end: its offer, the receives of each round, and what has arrived. */
#include <stdlib.h>
#include <string.h>

#include "finepoints/internal.h"

enum { SMALLEST_SEGMENT = 32768 };

static bool has_wildcard(const fp_channel_t *channel) {
    return channel->peer == MPI_ANY_SOURCE || channel->tag == MPI_ANY_TAG;
}

static bool is_unmet_receiver(const fp_channel_t *channel, const fp_context_t *context) {
    return !channel->sends && channel->context == context && !channel->receiver.has_offered;
}

static int count_regions(const fp_channel_t *channel) {
    return channel->partitions > 1 ? 2 : 1;
}

/* A window holds only so many regions, and none twice. Without room, this channel uses sends. */
static bool attach(fp_channel_t *channel) {
    MPI_Win window = channel->context->window;
    const fp_layout_t *layout = &channel->layout;
    char *flags = (char *)channel->receiver.flags;
    if (window == MPI_WIN_NULL || layout->size == 0 ||
        channel->context->spare_regions < count_regions(channel) ||
        MPI_Win_attach(window, layout->bytes, (MPI_Aint)layout->size) != MPI_SUCCESS) {
        return false;
    }
    if (channel->partitions > 1 &&
        MPI_Win_attach(window, flags, channel->partitions) != MPI_SUCCESS) {
        MPI_Win_detach(window, layout->bytes);
        return false;
    }
    channel->context->spare_regions -= count_regions(channel);
    return true;
}

static int64_t choose_segments(const fp_channel_t *channel) {
    size_t size = channel->layout.size;
    size_t wanted = channel->partitions > 1 ? channel->partitions : size / SMALLEST_SEGMENT;
    wanted = wanted > FP_MAX_SEGMENTS ? FP_MAX_SEGMENTS : wanted;
    wanted = wanted > size ? size : wanted;
    return wanted == 0 ? 1 : (int64_t)wanted;
}

static bool is_tag_in_use(const fp_context_t *context, int first_tag) {
    for (const fp_channel_t *other = fp_registry_first(); other != NULL; other = other->next) {
        if (!other->sends && other->context == context && other->receiver.has_offered &&
            other->offer.first_tag == first_tag) {
            return true;
        }
    }
    return false;
}

static int take_tags(fp_context_t *context) {
    int first_tag;
    do {
        first_tag = context->next_tag;
        bool wraps = first_tag > context->tag_bound - 2 * FP_TAGS_FOR_EACH;
        context->next_tag = wraps ? 0 : first_tag + FP_TAGS_FOR_EACH;
    } while (is_tag_in_use(context, first_tag));
    return first_tag;
}

static void make_offer(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    MPI_Aint data, flags;
    MPI_Get_address(channel->layout.bytes, &data);
    MPI_Get_address((char *)receiver->flags, &flags);
    receiver->is_attached = attach(channel);
    channel->offer = (fp_offer_t){
        .elements = (int64_t)channel->layout.elements,
        .element_size = (int64_t)channel->layout.element_size,
        .first_tag = take_tags(channel->context),
        .segments = receiver->is_attached ? 0 : choose_segments(channel),
        .partitions = channel->partitions,
        .data_address = data,
        .flags_address = flags,
    };
    receiver->has_offered = true;
    MPI_Isend(&channel->offer, sizeof channel->offer, MPI_CHAR, channel->peer, channel->tag,
              channel->context->offers, &channel->meeting_out);
}

bool fp_receiver_init(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    receiver->flags = calloc(channel->partitions, 1);
    receiver->unpacked = calloc(channel->partitions, sizeof(bool));
    if (receiver->flags == NULL || receiver->unpacked == NULL) {
        return false;
    }
    if (channel->peer == MPI_PROC_NULL) {
        channel->has_met = true;
        return true;
    }
    /* Senders take offers in order, so this one must wait if an earlier wildcard might come first.
     */
    bool must_wait = has_wildcard(channel);
    for (const fp_channel_t *other = fp_registry_first(); other != channel; other = other->next) {
        must_wait |= is_unmet_receiver(other, channel->context) && !other->has_met;
    }
    MPI_Irecv(&channel->hello, sizeof channel->hello, MPI_CHAR, channel->peer, channel->tag,
              channel->context->hellos, &channel->meeting_in);
    if (must_wait) {
        fp_call_helper();
    } else {
        make_offer(channel);
    }
    return true;
}

static void withdraw_round(fp_channel_t *channel) {
    for (int i = 0; i < FP_MAX_SEGMENTS; i++) {
        fp_withdraw_receive(&channel->transfers[i]);
    }
    PMPI_Wait(&channel->transfers[FP_GO_TAG], MPI_STATUS_IGNORE);
}

void fp_receiver_release(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    withdraw_round(channel);
    if (receiver->is_attached) {
        MPI_Win_detach(channel->context->window, channel->layout.bytes);
        channel->context->spare_regions += count_regions(channel);
    }
    if (receiver->is_attached && channel->partitions > 1) {
        MPI_Win_detach(channel->context->window, (char *)receiver->flags);
    }
    free((char *)receiver->flags);
    free(receiver->unpacked);
}

void fp_receiver_start(fp_channel_t *channel) {
    memset((char *)channel->receiver.flags, 0, channel->partitions);
    memset(channel->receiver.unpacked, 0, channel->partitions * sizeof(bool));
    channel->receiver.is_open = false;
}

static void open_round(fp_channel_t *channel) {
    const fp_layout_t *layout = &channel->layout;
    const fp_offer_t *offer = &channel->offer;
    MPI_Comm comm = channel->context->rounds;
    size_t segments = offer->segments == 0 ? 1 : (size_t)offer->segments;
    for (size_t i = 0; i < segments; i++) {
        size_t begin = fp_cut(layout->size, segments, i);
        MPI_Irecv(layout->bytes + begin, (int)(fp_cut(layout->size, segments, i + 1) - begin),
                  MPI_BYTE, channel->peer, (int)offer->first_tag + (int)i, comm,
                  &channel->transfers[i]);
    }
    if (channel->receiver.is_attached) {
        MPI_Win_sync(channel->context->window);
        MPI_Isend(NULL, 0, MPI_CHAR, channel->peer, (int)offer->first_tag + FP_GO_TAG, comm,
                  &channel->transfers[FP_GO_TAG]);
    }
    channel->receiver.is_open = true;
}

static bool hear_hello(fp_channel_t *channel) {
    int arrived;
    MPI_Status status;
    PMPI_Test(&channel->meeting_in, &arrived, &status);
    if (arrived) {
        channel->has_met = true;
        channel->peer = status.MPI_SOURCE;
        channel->tag = status.MPI_TAG;
        bool fits = channel->hello.bytes == (int64_t)channel->layout.size;
        channel->error = fits ? MPI_SUCCESS : MPI_ERR_TRUNCATE;
    }
    return arrived;
}

/* An earlier receive that took the same sender's earlier hello must make its offer first. */
static void answer_hello(fp_channel_t *channel) {
    for (fp_channel_t *other = fp_registry_first(); other != channel; other = other->next) {
        if (is_unmet_receiver(other, channel->context) && !other->has_met && hear_hello(other)) {
            make_offer(other);
            fp_call_helper();
        }
    }
    make_offer(channel);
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
        MPI_Win_sync(channel->context->window);
    }
    bool is_packed = channel->layout.bytes != channel->layout.buffer;
    for (uint32_t partition = 0; is_packed && partition < channel->partitions; partition++) {
        deliver(channel, partition);
    }
    channel->state = FP_COMPLETE;
}

void fp_receiver_advance(fp_channel_t *channel) {
    fp_receiver_t *receiver = &channel->receiver;
    if (!channel->has_met && hear_hello(channel) && !receiver->has_offered) {
        answer_hello(channel);
    }
    if (channel->state != FP_ACTIVE) {
        return;
    }
    if (channel->error != MPI_SUCCESS || channel->peer == MPI_PROC_NULL) {
        withdraw_round(channel);
        channel->state = FP_COMPLETE;
        return;
    }
    if (receiver->has_offered && !receiver->is_open) {
        open_round(channel);
    }
    if (receiver->is_open && channel->has_met && fp_test_transfers(channel)) {
        finish_round(channel);
    }
}

static bool have_segments_arrived(fp_channel_t *channel, fp_range_t elements) {
    const fp_layout_t *layout = &channel->layout;
    size_t segments = (size_t)channel->offer.segments;
    size_t last = fp_find_part(layout->size, segments, elements.end * layout->element_size - 1);
    int arrived = 1;
    for (size_t i = fp_find_part(layout->size, segments, elements.begin * layout->element_size);
         arrived && i <= last; i++) {
        PMPI_Test(&channel->transfers[i], &arrived, MPI_STATUS_IGNORE);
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
        MPI_Win_sync(channel->context->window); /* the data is read only after its flag */
    }
    if (arrived) {
        deliver(channel, partition);
    }
    return arrived;
}
