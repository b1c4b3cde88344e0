#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "trace/writer.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/files.h"

enum { LARGEST_CHUNK = 256 << 10 };

struct mb_stream {
    mb_trace_chunk_t *chunk; /* the only one that is mapped, which bounds the memory */
    mb_envelope_t last;
    bool has_stopped;
};

static struct {
    pthread_mutex_t lock;
    int file;
    mb_trace_header_t *header;
    uint64_t most_bytes;
    mb_stream_t streams[MB_TRACE_MAX_STREAMS];
} trace = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool mb_trace_open(const char *folder, int rank, uint64_t most_bytes) {
    uint32_t page = (uint32_t)sysconf(_SC_PAGESIZE);
    trace.file = mb_file_create_mappable(folder, rank, "trace");
    trace.most_bytes = most_bytes < MB_TRACE_MAX_BYTES ? most_bytes : MB_TRACE_MAX_BYTES;
    trace.header = trace.file >= 0 && mb_file_reserve(trace.file, 0, page)
                       ? mb_file_map(trace.file, 0, page)
                       : NULL;
    if (trace.header != NULL) {
        *trace.header =
            (mb_trace_header_t){"", MB_TRACE_VERSION, MB_TRACE_PARTIAL, (uint32_t)rank, page, page};
        memcpy(trace.header->magic, MB_TRACE_MAGIC, sizeof trace.header->magic);
    }
    return trace.header != NULL;
}

void mb_trace_end(mb_trace_state_t reason) {
    pthread_mutex_lock(&trace.lock);
    if (trace.header != NULL && trace.header->state == MB_TRACE_PARTIAL) {
        trace.header->state = reason;
    }
    pthread_mutex_unlock(&trace.lock);
}

mb_stream_t *mb_trace_find_stream(uint32_t number) {
    return trace.header != NULL && number < MB_TRACE_MAX_STREAMS ? &trace.streams[number] : NULL;
}

/* It never resumes, because only an unbroken beginning can be replayed. */
void mb_stream_stop(mb_stream_t *stream, mb_trace_state_t reason) {
    stream->has_stopped = true;
    mb_trace_end(reason);
}

/* Chunks double, so that a quiet communicator takes little of the cap. */
static void start_chunk(mb_stream_t *stream) {
    uint64_t size = stream->chunk == NULL ? 0 : stream->chunk->size;
    if (stream->chunk != NULL) {
        munmap(stream->chunk, size);
    }
    pthread_mutex_lock(&trace.lock);
    uint64_t page = trace.header->first_chunk, offset = trace.header->length;
    uint64_t room = trace.most_bytes > offset ? (trace.most_bytes - offset) / page * page : 0;
    size = size == 0 ? page : size < LARGEST_CHUNK ? 2 * size : size;
    size = size < room ? size : room;
    stream->chunk = size > 0 && mb_file_reserve(trace.file, offset, size)
                        ? mb_file_map(trace.file, offset, size)
                        : NULL;
    if (stream->chunk != NULL) {
        *stream->chunk = (mb_trace_chunk_t){(uint32_t)(stream - trace.streams), (uint32_t)size, 0};
        __atomic_store_n(&trace.header->length, offset + size, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&trace.lock);
    if (stream->chunk == NULL) {
        mb_stream_stop(stream, size == 0 ? MB_TRACE_CAPPED : MB_TRACE_NO_SPACE);
    }
}

static uint8_t *put_number(uint8_t *out, uint32_t number) {
    for (; number >= 0x80; number >>= 7) {
        *out++ = (uint8_t)(number | 0x80);
    }
    *out++ = (uint8_t)number;
    return out;
}

/* The sign goes into the lowest bit, so that small negative numbers are short too. */
static uint8_t *put_signed(uint8_t *out, int32_t number) {
    return put_number(out, number < 0 ? ~((uint32_t)number << 1) : (uint32_t)number << 1);
}

void mb_stream_add(mb_stream_t *stream, mb_event_t event) {
    if (!stream->has_stopped &&
        (stream->chunk == NULL ||
         sizeof *stream->chunk + stream->chunk->used + MB_EVENT_MAX_BYTES > stream->chunk->size)) {
        start_chunk(stream);
    }
    if (stream->has_stopped) {
        return;
    }
    uint8_t *first = (uint8_t *)(stream->chunk + 1) + stream->chunk->used, *out = first + 1;
    *first = (uint8_t)(event.kind | (event.hit ? MB_EVENT_HIT : 0));
    if (event.kind < MB_EVENT_CANCEL) {
        if (event.envelope.source == stream->last.source) {
            *first |= MB_EVENT_SAME_SOURCE;
        } else {
            out = put_signed(out, event.envelope.source);
        }
        if (event.envelope.tag == stream->last.tag) {
            *first |= MB_EVENT_SAME_TAG;
        } else {
            out = put_signed(out, event.envelope.tag);
        }
        stream->last = event.envelope;
    }
    if (mb_event_has_detail(&event)) {
        out = put_number(out, event.detail);
    }
    /* Last, so that a kill leaves whole events. */
    __atomic_store_n(&stream->chunk->used, stream->chunk->used + (uint32_t)(out - first),
                     __ATOMIC_RELEASE);
}
