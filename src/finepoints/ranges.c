#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "finepoints/ranges.h"

/* The first covered range that ends after the position. */
static uint32_t find_covered(const fp_sender_t *sender, uint32_t position) {
    uint32_t low = 0, high = sender->covered_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (sender->covered[middle].end <= position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool fp_ranges_overlap(const fp_sender_t *sender, fp_range_t range) {
    uint32_t at = find_covered(sender, range.begin);
    return range.begin < range.end && at < sender->covered_count &&
           sender->covered[at].begin < range.end;
}

static void cover(fp_sender_t *sender, fp_range_t range) {
    fp_range_t *covered = sender->covered;
    uint32_t at = find_covered(sender, range.begin);
    bool joins_left = at > 0 && covered[at - 1].end == range.begin;
    bool joins_right = at < sender->covered_count && covered[at].begin == range.end;
    if (joins_left && joins_right) {
        covered[at - 1].end = covered[at].end;
        memmove(&covered[at], &covered[at + 1], (--sender->covered_count - at) * sizeof range);
    } else if (joins_left) {
        covered[at - 1].end = range.end;
    } else if (joins_right) {
        covered[at].begin = range.begin;
    } else {
        memmove(&covered[at + 1], &covered[at], (sender->covered_count++ - at) * sizeof range);
        covered[at] = range;
    }
}

static void add_waiting(fp_sender_t *sender, fp_range_t range) {
    if (sender->waiting_count == 0 && sender->timeout_ns > 0) {
        sender->waiting_since_ns = fp_read_clock_ns();
    }
    if (sender->waiting_count > 0 &&
        sender->waiting[sender->waiting_count - 1].end == range.begin) {
        sender->waiting[sender->waiting_count - 1].end = range.end;
    } else {
        sender->waiting[sender->waiting_count++] = range;
    }
}

void fp_ranges_read_log(fp_channel_t *channel) {
    fp_sender_t *sender = &channel->sender;
    uint32_t calls = fp_count_calls(sender);
    for (; sender->logged < calls && sender->logged < channel->partitions; sender->logged++) {
        /* Its call has taken the slot, and is one store away from filling it. */
        uint64_t entry;
        while ((entry = atomic_load(&sender->log[sender->logged])) == 0) {
            sched_yield();
        }
        fp_range_t range = {(uint32_t)(entry >> 32) & INT32_MAX, (uint32_t)entry};
        if (fp_ranges_overlap(sender, range)) {
            sender->is_miscounted = true;
        } else if (range.begin < range.end) {
            cover(sender, range);
            add_waiting(sender, range);
        }
    }
}

static int compare_ranges(const void *left, const void *right) {
    uint32_t a = ((const fp_range_t *)left)->begin, b = ((const fp_range_t *)right)->begin;
    return (a > b) - (a < b);
}

void fp_ranges_join_waiting(fp_sender_t *sender) {
    uint32_t count = sender->waiting_count;
    qsort(sender->waiting, count, sizeof(fp_range_t), compare_ranges);
    sender->waiting_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        add_waiting(sender, sender->waiting[i]);
    }
}
