#include "calls/writer.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/files.h"

enum { LARGEST_STEP = 256 << 10 };

/* The whole cap is mapped at once, so that old records can be completed. The file grows in steps.
 */
static struct {
    int file;
    mb_calls_header_t *header;
    mb_call_t *records;
    uint64_t most_bytes, reserved_bytes, released_bytes, capacity;
} trace;

static bool reserve(uint64_t step) {
    if (!mb_file_reserve(trace.file, trace.reserved_bytes, step)) {
        return false;
    }
    trace.reserved_bytes += step;
    trace.capacity = (trace.reserved_bytes - MB_CALLS_FIRST) / sizeof(mb_call_t);
    return true;
}

mb_calls_header_t *mb_calls_open(const char *folder, int rank, uint64_t most_bytes) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    most_bytes = most_bytes < MB_TRACE_MAX_BYTES ? most_bytes : MB_TRACE_MAX_BYTES;
    trace.most_bytes = most_bytes < page ? page : most_bytes / page * page;
    trace.released_bytes = page;
    trace.file = mb_file_create_mappable(folder, rank, "calls");
    if (trace.file < 0 || !reserve(page)) {
        return NULL;
    }
    trace.header = mb_file_map(trace.file, 0, trace.most_bytes);
    if (trace.header != NULL) {
        trace.records = (void *)((char *)trace.header + MB_CALLS_FIRST);
        *trace.header = (mb_calls_header_t){.version = MB_CALLS_VERSION, .rank = (uint64_t)rank};
        memcpy(trace.header->magic, MB_CALLS_MAGIC, sizeof trace.header->magic);
    }
    return trace.header;
}

void mb_calls_stop(mb_trace_state_t reason) {
    if (trace.header != NULL && trace.header->state == MB_TRACE_PARTIAL) {
        trace.header->state = reason;
        trace.header->stopped_ns = reason == MB_TRACE_COMPLETE ? 0 : trace.header->ended_ns;
    }
}

/* Full pages go back to the system, which keeps their contents. That bounds the program's memory.
 */
static void release_old_pages(void) {
    if (trace.reserved_bytes > trace.released_bytes + 2 * LARGEST_STEP) {
        madvise((char *)trace.header + trace.released_bytes, LARGEST_STEP, MADV_DONTNEED);
        trace.released_bytes += LARGEST_STEP;
    }
}

static bool make_room(uint64_t records) {
    if (trace.header == NULL) {
        return false;
    }
    while (trace.header->state == MB_TRACE_PARTIAL &&
           trace.header->count + records > trace.capacity) {
        uint64_t step = trace.reserved_bytes < LARGEST_STEP ? trace.reserved_bytes : LARGEST_STEP;
        uint64_t room = trace.most_bytes - trace.reserved_bytes;
        if (room == 0) {
            mb_calls_stop(MB_TRACE_CAPPED);
        } else if (!reserve(step < room ? step : room)) {
            mb_calls_stop(MB_TRACE_NO_SPACE);
        }
        release_old_pages();
    }
    return trace.header->state == MB_TRACE_PARTIAL;
}

/* Last, so that a kill leaves whole records. */
static void publish(uint64_t records) {
    __atomic_store_n(&trace.header->count, trace.header->count + records, __ATOMIC_RELEASE);
}

mb_call_t *mb_calls_add(mb_call_t call) {
    if (!make_room(1)) {
        return NULL;
    }
    mb_call_t *stored = &trace.records[trace.header->count];
    *stored = call;
    publish(1);
    return stored;
}

void mb_calls_add_site(const char *name) {
    uint16_t length = (uint16_t)strnlen(name, UINT16_MAX);
    uint64_t records = 1 + mb_calls_for_text(length);
    if (make_room(records)) {
        mb_call_t *stored = &trace.records[trace.header->count];
        *stored = (mb_call_t){.kind = MB_CALL_NEW_SITE, .repeats = length};
        memcpy(stored + 1, name, length);
        publish(records);
    }
}

uint64_t mb_calls_find_position(const mb_call_t *stored) {
    return (uint64_t)(stored - trace.records);
}
