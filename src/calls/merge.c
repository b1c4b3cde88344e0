#include "calls/merge.h"

#include <stdlib.h>

#include "calls/memory.h"

enum { ALL_BUFFERED_RECORDS = 1 << 21, FEWEST_BUFFERED = 128, MOST_BUFFERED = 4096 };

static bool comes_before(const mb_merge_t *merge, size_t place, size_t other) {
    return merge->traces[merge->waiting[place]].turn_ns <
           merge->traces[merge->waiting[other]].turn_ns;
}

static void sink(mb_merge_t *merge, size_t place) {
    for (size_t child; (child = 2 * place + 1) < merge->waiting_count; place = child) {
        if (child + 1 < merge->waiting_count && comes_before(merge, child + 1, child)) {
            child++;
        }
        if (!comes_before(merge, child, place)) {
            return;
        }
        size_t rank = merge->waiting[place];
        merge->waiting[place] = merge->waiting[child];
        merge->waiting[child] = rank;
    }
}

static mb_status_t read_next(mb_merged_trace_t *trace, mb_error_t *error) {
    mb_call_t *next = &trace->next;
    MB_TRY(mb_calls_read(&trace->reader, next, error));
    if (next->kind != MB_CALL_NEW_SITE) { /* which has no time */
        /* MPI's own communicators have the time zero, which another clock's offset could wrap. */
        const mb_calls_header_t *header = &trace->reader.header;
        uint64_t local_ns = next->time_ns < header->started_ns ? header->started_ns : next->time_ns;
        next->time_ns = mb_calls_align(header, local_ns);
        trace->turn_ns = next->time_ns > trace->turn_ns ? next->time_ns : trace->turn_ns;
    }
    return MB_OK;
}

static mb_status_t add_trace(mb_merge_t *merge, size_t rank, const char *path, mb_error_t *error) {
    size_t buffered = ALL_BUFFERED_RECORDS / merge->count;
    buffered = buffered < FEWEST_BUFFERED ? FEWEST_BUFFERED : buffered;
    buffered = buffered > MOST_BUFFERED ? MOST_BUFFERED : buffered;
    mb_merged_trace_t *trace = &merge->traces[rank];
    MB_TRY(mb_calls_start_reading(&trace->reader, path, buffered, error));
    const mb_calls_header_t *header = &trace->reader.header;
    if (header->rank != rank || header->ranks != merge->count ||
        header->job != merge->traces[0].reader.header.job) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s is not rank %zu of this job's %zu", path, rank,
                       merge->count);
    }
    /* A killed process wrote every call that it made. One that ran out of room did not. */
    if (header->stopped_ns != 0 && mb_calls_align(header, header->stopped_ns) < merge->horizon_ns) {
        merge->horizon_ns = mb_calls_align(header, header->stopped_ns);
    }
    if (!mb_calls_has_more(&trace->reader)) {
        return MB_OK;
    }
    merge->waiting[merge->waiting_count++] = rank;
    return read_next(trace, error);
}

mb_status_t mb_merge_start(mb_merge_t *merge, const char *const *paths, size_t count,
                           mb_error_t *error) {
    *merge = (mb_merge_t){.traces = mb_allocate(count, sizeof *merge->traces),
                          .count = count,
                          .waiting = mb_allocate(count, sizeof *merge->waiting),
                          .horizon_ns = UINT64_MAX};
    for (size_t rank = 0; rank < count; rank++) {
        MB_TRY(add_trace(merge, rank, paths[rank], error));
    }
    for (size_t place = merge->waiting_count; place-- > 0;) {
        sink(merge, place);
    }
    return MB_OK;
}

void mb_merge_release(mb_merge_t *merge) {
    for (size_t rank = 0; rank < merge->count; rank++) {
        mb_calls_release_reader(&merge->traces[rank].reader);
    }
    free(merge->traces);
    free(merge->waiting);
}

mb_merged_trace_t *mb_merge_peek(const mb_merge_t *merge) {
    mb_merged_trace_t *first = merge->waiting_count == 0 ? NULL : &merge->traces[merge->waiting[0]];
    return first != NULL && first->turn_ns <= merge->horizon_ns ? first : NULL;
}

mb_status_t mb_merge_advance(mb_merge_t *merge, mb_error_t *error) {
    mb_merged_trace_t *first = &merge->traces[merge->waiting[0]];
    if (mb_calls_has_more(&first->reader)) {
        MB_TRY(read_next(first, error));
    } else {
        merge->waiting[0] = merge->waiting[--merge->waiting_count];
    }
    sink(merge, 0);
    return MB_OK;
}

uint64_t mb_merge_count_covered_ns(const mb_merge_t *merge, size_t rank) {
    const mb_calls_header_t *header = &merge->traces[rank].reader.header;
    uint64_t started = mb_calls_align(header, header->started_ns);
    if (merge->horizon_ns >= mb_calls_align(header, header->ended_ns)) {
        return header->ended_ns - header->started_ns;
    }
    return merge->horizon_ns > started ? merge->horizon_ns - started : 0;
}
