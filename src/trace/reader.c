#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const uint8_t *at, *end;
    bool is_sound;
} cursor_t;

static uint32_t take_number(cursor_t *cursor) {
    uint64_t number = 0;
    for (int shift = 0; shift < 35 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            cursor->is_sound &= number <= UINT32_MAX;
            return (uint32_t)number;
        }
    }
    cursor->is_sound = false;
    return 0;
}

static int32_t take_signed(cursor_t *cursor) {
    uint32_t number = take_number(cursor);
    return number % 2 == 0 ? (int32_t)(number / 2) : -(int32_t)(number / 2) - 1;
}

/* A message has a real source and tag, and only a search can hit. */
static bool makes_sense(const mb_event_t *event) {
    if (event->kind >= MB_EVENT_CANCEL) {
        return !event->hit;
    }
    if (mb_event_searches_messages(event)) {
        return event->envelope.source >= MB_MATCH_ANY && event->detail <= INT32_MAX;
    }
    return event->envelope.source >= 0 && event->envelope.tag != MB_MATCH_ANY &&
           !(event->hit && event->kind == MB_EVENT_EARLY_ARRIVAL);
}

static mb_event_t take_event(cursor_t *cursor, mb_envelope_t *last) {
    uint8_t code = *cursor->at++;
    mb_event_t event = {code & MB_EVENT_KIND_BITS, (code & MB_EVENT_HIT) != 0};
    if (event.kind < MB_EVENT_CANCEL) {
        last->source = code & MB_EVENT_SAME_SOURCE ? last->source : take_signed(cursor);
        last->tag = code & MB_EVENT_SAME_TAG ? last->tag : take_signed(cursor);
        event.envelope = *last;
    }
    event.detail = mb_event_has_detail(&event) ? take_number(cursor) : 0;
    cursor->is_sound &= code < 2 * MB_EVENT_SAME_TAG && makes_sense(&event);
    return event;
}

/* No event is shorter than a byte. */
static bool make_room(mb_events_t *stream, size_t bytes) {
    if (stream->count + bytes <= stream->capacity) {
        return true;
    }
    size_t capacity = stream->count + bytes + stream->capacity / 2;
    mb_event_t *events = reallocarray(stream->events, capacity, sizeof *events);
    if (events != NULL) {
        stream->events = events;
        stream->capacity = capacity;
    }
    return events != NULL;
}

static mb_status_t decode_chunks(const uint8_t *bytes, const mb_trace_header_t *header,
                                 mb_trace_t *trace, mb_error_t *error) {
    mb_trace_chunk_t chunk;
    for (uint64_t offset = header->first_chunk; offset < header->length; offset += chunk.size) {
        uint64_t left = header->length - offset;
        chunk = (mb_trace_chunk_t){0};
        memcpy(&chunk, bytes + offset, left < sizeof chunk ? 0 : sizeof chunk);
        if (chunk.stream >= MB_TRACE_MAX_STREAMS || chunk.size > left ||
            chunk.size < sizeof chunk + chunk.used) {
            return MB_FAIL(error, MB_BAD_INPUT, "it is damaged at byte %" PRIu64, offset);
        }
        mb_events_t *stream = &trace->streams[chunk.stream];
        if (!make_room(stream, chunk.used)) {
            return MB_FAIL(error, MB_UNSUPPORTED, "there is not enough memory for its events");
        }
        const uint8_t *first = bytes + offset + sizeof chunk;
        for (cursor_t cursor = {first, first + chunk.used, true}; cursor.at < cursor.end;) {
            stream->events[stream->count++] = take_event(&cursor, &stream->last);
            trace->event_count++;
            if (!cursor.is_sound) {
                return MB_FAIL(error, MB_BAD_INPUT, "it is damaged at byte %td",
                               cursor.at - bytes - 1);
            }
        }
    }
    return MB_OK;
}

mb_status_t mb_trace_decode(const uint8_t *bytes, size_t size, mb_trace_t *trace,
                            mb_error_t *error) {
    mb_trace_header_t header;
    if (size < sizeof header.magic || memcmp(bytes, MB_TRACE_MAGIC, sizeof header.magic) != 0) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "it is not a matchbench trace; matchbench profile --trace records one");
    }
    if (size < sizeof header) {
        return MB_FAIL(error, MB_BAD_INPUT, "it is cut off inside its header");
    }
    memcpy(&header, bytes, sizeof header);
    if (header.version != MB_TRACE_VERSION) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "its format is %" PRIu32 ", and this matchbench reads %d; it comes from a "
                       "later release or another byte order",
                       header.version, MB_TRACE_VERSION);
    }
    if (header.state >= MB_TRACE_STATES || header.first_chunk < sizeof header ||
        header.first_chunk > header.length || header.length > MB_TRACE_MAX_BYTES) {
        return MB_FAIL(error, MB_BAD_INPUT, "its header is damaged");
    }
    if (header.length > size) {
        return MB_FAIL(error, MB_BAD_INPUT, "it is cut off: it has %zu of its %" PRIu64 " bytes",
                       size, header.length);
    }
    trace->state = (mb_trace_state_t)header.state;
    trace->rank = header.rank;
    return decode_chunks(bytes, &header, trace, error);
}

mb_status_t mb_trace_load(const char *path, mb_trace_t *trace, mb_error_t *error) {
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s", strerror(errno));
    }
    bool is_file = fstat(file, &about) == 0 && S_ISREG(about.st_mode);
    size_t size = is_file ? (size_t)about.st_size : 0;
    void *bytes = size == 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s",
                       !is_file    ? "it is not a file; name one rank's .trace"
                       : size == 0 ? "it is empty"
                                   : "it cannot be mapped into memory");
    }
    mb_status_t status = mb_trace_decode(bytes, size, trace, error);
    munmap(bytes, size);
    return status;
}

void mb_trace_release(mb_trace_t *trace) {
    for (int i = 0; i < MB_TRACE_MAX_STREAMS; i++) {
        free(trace->streams[i].events);
    }
    memset(trace, 0, sizeof *trace);
}
