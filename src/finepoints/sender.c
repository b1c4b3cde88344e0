#include <stdlib.h>
#include <string.h>

#include "finepoints/ranges.h"
#include "finepoints/sender.h"

enum { FLAGS_AT_ONCE = 4096, SURELY_EAGER_BYTES = 1024, MOST_BYTES_IN_OTHER_COPIES = 64 << 20 };

bool fp_sender_init(fp_channel_t *channel, uint64_t aggregate_bytes, uint64_t timeout_us) {
    const fp_layout_t *layout = &channel->layout;
    size_t slots = (size_t)channel->partitions + 1;
    size_t element_size = layout->element_size == 0 ? 1 : layout->element_size;
    bool divides = channel->partitions > 0 && layout->elements % channel->partitions == 0;
    fp_sender_t *sender = &channel->sender;
    sender->tally = aligned_alloc(FP_CACHE_LINE, FP_CACHE_LINE);
    sender->log = calloc(slots, sizeof *sender->log);
    sender->marked = calloc(slots, sizeof *sender->marked);
    sender->waiting = calloc(2 * slots, sizeof(fp_range_t)); /* the gaps between them too */
    sender->covered = calloc(slots, sizeof(fp_range_t));
    uint64_t threshold = (aggregate_bytes + element_size - 1) / element_size;
    sender->threshold = threshold > INT32_MAX ? INT32_MAX : (uint32_t)threshold;
    sender->equal_share = divides ? (uint32_t)(layout->elements / channel->partitions) : 0;
    sender->timeout_ns = 1000 * timeout_us;
    if (!sender->tally || !sender->log || !sender->marked || !sender->waiting || !sender->covered) {
        return false;
    }
    atomic_init(sender->tally, 0);
    return true;
}

void fp_sender_release(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    fp_withdraw_receive(&sender->go);
    free(sender->tally);
    free(sender->log);
    free(sender->marked);
    free(sender->waiting);
    free(sender->covered);
    free(sender->missing_bytes);
}

static bool uses_rma(const fp_channel_t *channel) {
    return channel->theirs.segments == 0;
}

/* Cells are what the receiver can see arrive: segments, or under RMA its own partitions. */
static size_t find_cell_start(const fp_channel_t *channel, size_t cell) {
    const fp_greeting_t *offer = &channel->theirs;
    return uses_rma(channel) ? fp_cut((size_t)offer->elements, channel->sender.cells, cell) *
                                   (size_t)offer->element_size
                             : fp_cut(channel->layout.size, channel->sender.cells, cell);
}

static size_t find_cell(const fp_channel_t *channel, size_t byte) {
    const fp_greeting_t *offer = &channel->theirs;
    return uses_rma(channel) ? fp_find_part((size_t)offer->elements, channel->sender.cells,
                                            byte / (size_t)offer->element_size)
                             : fp_find_part(channel->layout.size, channel->sender.cells, byte);
}

static void open_round(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    for (uint32_t cell = 0; cell < sender->cells; cell++) {
        sender->missing_bytes[cell] =
            (uint32_t)(find_cell_start(channel, cell + 1) - find_cell_start(channel, cell));
    }
    sender->is_open = true;
}

void fp_sender_start(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    memset(sender->log, 0, sender->logged * sizeof *sender->log);
    memset(sender->marked, 0, channel->partitions * sizeof *sender->marked);
    sender->logged = sender->waiting_count = sender->covered_count = 0;
    sender->is_open = sender->has_sent_all = sender->is_miscounted = false;
    sender->transfer_due = false;
    atomic_store(sender->tally, 0);
}

void fp_sender_meet(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    const fp_greeting_t *offer = &channel->theirs;
    sender->cells = (uint32_t)(uses_rma(channel) ? offer->partitions : offer->segments);
    sender->missing_bytes = calloc(sender->cells, sizeof *sender->missing_bytes);
    if (sender->missing_bytes == NULL) {
        channel->error = MPI_ERR_NO_MEM;
    }
}

static void require_success(const fp_channel_t *channel, int code) {
    fp_raise(channel->comm->wire->rounds, code);
}

static void put(fp_channel_t *channel, const char *from, size_t size, int64_t address) {
    require_success(channel,
                    MPI_Put(from, (int)size, MPI_BYTE, channel->peer_on_wire, (MPI_Aint)address,
                            (int)size, MPI_BYTE, channel->comm->wire->window));
}

static void flush(fp_channel_t *channel) {
    require_success(channel, MPI_Win_flush(channel->peer_on_wire, channel->comm->wire->window));
}

/* Counts the range as delivered. The cells that this fills are consecutive. */
static fp_range_t fill_cells(fp_channel_t *channel, fp_range_t range) {
    uint32_t *missing = channel->sender.missing_bytes;
    size_t begin = range.begin * channel->layout.element_size;
    size_t end = range.end * channel->layout.element_size;
    if (begin == end) {
        return (fp_range_t){0, 0};
    }
    size_t first = find_cell(channel, begin), last = find_cell(channel, end - 1);
    for (size_t cell = first; cell <= last; cell++) {
        size_t cell_end = cell == last ? end : find_cell_start(channel, cell + 1);
        missing[cell] -= (uint32_t)(cell_end - begin);
        begin = cell_end;
    }
    return (fp_range_t){(uint32_t)first + (missing[first] > 0),
                        (uint32_t)last + (missing[last] == 0)};
}

static void put_flags(fp_channel_t *channel) {
    static char ones[FLAGS_AT_ONCE];
    const fp_sender_t *sender = &channel->sender;
    bool has_put = false;
    if (ones[0] == 0) {
        memset(ones, 1, sizeof ones);
    }
    for (uint32_t i = 0; i < sender->waiting_count; i++) {
        fp_range_t cells = fill_cells(channel, sender->waiting[i]);
        for (uint32_t cell = cells.begin; cell < cells.end; cell += FLAGS_AT_ONCE) {
            uint32_t count = cells.end - cell < FLAGS_AT_ONCE ? cells.end - cell : FLAGS_AT_ONCE;
            put(channel, ones, count, channel->theirs.flags_address + cell);
            has_put = true;
        }
    }
    if (has_put) {
        flush(channel);
    }
}

static void send_part(fp_channel_t *channel, size_t index, size_t begin, size_t size) {
    MPI_Isend(channel->layout.bytes + begin, (int)size, MPI_BYTE, channel->peer_on_wire,
              fp_find_round_tag(channel, &channel->theirs) + (int)index,
              channel->comm->wire->rounds, &channel->transfers[index]);
    channel->transfer_count += size > 0;
}

static void transfer_by_rma(fp_channel_t *channel, bool is_last) {
    const fp_sender_t *sender = &channel->sender;
    size_t unit = channel->layout.element_size;
    for (const fp_range_t *range = sender->waiting; range < sender->waiting + sender->waiting_count;
         range++) {
        put(channel, channel->layout.bytes + range->begin * unit,
            (range->end - range->begin) * unit,
            channel->theirs.data_address + (int64_t)(range->begin * unit));
        channel->transfer_count++;
    }
    flush(channel); /* before anything that tells the receiver */
    if (is_last) {
        send_part(channel, 0, 0, 0);
    } else if (sender->cells > 1) {
        put_flags(channel);
    }
}

static void transfer_by_sends(fp_channel_t *channel) {
    const fp_sender_t *sender = &channel->sender;
    for (uint32_t i = 0; i < sender->waiting_count; i++) {
        fp_range_t cells = fill_cells(channel, sender->waiting[i]);
        for (uint32_t cell = cells.begin; cell < cells.end; cell++) {
            size_t begin = find_cell_start(channel, cell);
            send_part(channel, cell, begin, find_cell_start(channel, cell + 1) - begin);
        }
    }
    if (channel->layout.size == 0) {
        send_part(channel, 0, 0, 0);
    }
}

/*
 * The calls did not cover the buffer once each. The rest goes as it is, so that the receiver does
 * not wait for ever, and this end reports the error.
 */
static void add_gaps(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    uint32_t begin = 0;
    for (uint32_t i = 0; i <= sender->covered_count; i++) {
        bool is_end = i == sender->covered_count;
        uint32_t end = is_end ? (uint32_t)channel->layout.elements : sender->covered[i].begin;
        if (begin < end) {
            sender->waiting[sender->waiting_count++] = (fp_range_t){begin, end};
            sender->is_miscounted = true;
        }
        begin = is_end ? end : sender->covered[i].end;
    }
}

/*
 * A round that did not wait for its go-ahead leaves it to be taken here, in a later round, or by a
 * later request that has the same tags.
 */
static bool has_go_ahead(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    for (int arrived = 1; arrived && sender->go_aheads < channel->round;) {
        if (sender->go == MPI_REQUEST_NULL) {
            MPI_Irecv(&sender->go_serial, sizeof sender->go_serial, MPI_CHAR, channel->peer_on_wire,
                      channel->theirs.first_tag + FP_GO_TAG, channel->comm->wire->rounds,
                      &sender->go);
        }
        fp_onward.Test(&sender->go, &arrived, MPI_STATUS_IGNORE);
        sender->go_aheads += arrived && sender->go_serial == channel->theirs.serial;
    }
    return sender->go_aheads >= channel->round;
}

static void pack_waiting(fp_channel_t *channel, bool is_last) {
    fp_sender_t *sender = &channel->sender;
    if (is_last) {
        add_gaps(channel);
    }
    fp_ranges_join_waiting(sender);
    for (uint32_t i = 0; i < sender->waiting_count; i++) {
        fp_layout_pack(&channel->layout, sender->waiting[i]);
    }
}

/* Without memory for a copy, the round is sent once the ends have met. */
static void send_copy(fp_channel_t *channel) {
    pack_waiting(channel, false);
    channel->sender.has_sent_all = fp_wire_post(channel->comm->wire, channel->peer_on_wire,
                                                fp_find_copy_tag(channel, &channel->own),
                                                channel->layout.bytes, channel->layout.size);
    if (channel->sender.has_sent_all) {
        add_gaps(channel);
        channel->transfer_count += channel->layout.size > 0;
    }
}

static void transfer(fp_channel_t *channel, bool is_last) {
    fp_sender_t *sender = &channel->sender;
    bool may_put = channel->has_met && (!uses_rma(channel) || has_go_ahead(channel));
    if (!is_last && (!may_put || channel->layout.size == 0)) {
        sender->transfer_due = channel->layout.size > 0;
        return;
    }
    if (!channel->has_met) {
        send_copy(channel);
        return;
    }
    if (!sender->is_open) {
        open_round(channel);
    }
    pack_waiting(channel, is_last);
    if (!uses_rma(channel)) {
        transfer_by_sends(channel);
    } else if (may_put) {
        transfer_by_rma(channel, is_last);
    } else {
        send_part(channel, 0, 0, channel->layout.size);
    }
    sender->waiting_count = 0;
    sender->has_sent_all = is_last;
}

static void send_what_is_due(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    bool is_due =
        atomic_load(&sender->transfer_due) && atomic_exchange(&sender->transfer_due, false);
    fp_ranges_read_log(channel);
    bool is_last = sender->logged == channel->partitions;
    is_due |= sender->timeout_ns > 0 && sender->waiting_count > 0 &&
              fp_read_clock_ns() - sender->waiting_since_ns >= sender->timeout_ns;
    if (channel->comm == NULL || channel->peer == MPI_PROC_NULL) {
        if (is_last && channel->peer != MPI_PROC_NULL) {
            add_gaps(channel);
            MPI_Isend(channel->layout.origin, (int)channel->layout.elements, channel->layout.type,
                      channel->peer, channel->tag, channel->user_comm, &channel->transfers[0]);
            channel->transfer_count++;
        }
        sender->has_sent_all = is_last;
    } else if (is_last || (is_due && sender->waiting_count > 0)) {
        transfer(channel, is_last);
    }
}

/* A program that makes a request for each round would otherwise pile up copies without end. */
static bool may_run_ahead(const fp_channel_t *channel) {
    return channel->round < FP_ROUNDS_THAT_MAY_BE_COPIED &&
           channel->comm->wire->parcel_bytes <= channel->layout.size + MOST_BYTES_IN_OTHER_COPIES;
}

void fp_sender_advance(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    if (channel->state != FP_ACTIVE) {
        return;
    }
    if (channel->error != MPI_SUCCESS) {
        channel->state = FP_COMPLETE;
        return;
    }
    if (!sender->has_sent_all) {
        send_what_is_due(channel);
    }
    /* Even before the round's end: some libraries move a large send only while they are called. */
    bool is_worth_testing = sender->has_sent_all || channel->layout.size > SURELY_EAGER_BYTES;
    bool are_done = is_worth_testing && fp_test_transfers(channel);
    if (sender->has_sent_all && are_done && (channel->has_met || may_run_ahead(channel))) {
        channel->state = FP_COMPLETE;
    }
}

bool fp_sender_needs_watching(const fp_channel_t *channel) {
    const fp_sender_t *sender = &channel->sender;
    return channel->comm != NULL && channel->state == FP_ACTIVE && !sender->has_sent_all &&
           (sender->timeout_ns > 0 || sender->transfer_due);
}
