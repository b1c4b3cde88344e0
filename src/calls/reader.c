#include "calls/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "calls/memory.h"

/* Far more than any clock drifts. Beyond it, an alignment was wrong. */
static const double GREATEST_DRIFT = 0.01;

static mb_status_t read_at(const char *path, uint64_t offset, void *into, size_t size,
                           mb_error_t *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : pread(file, into, size, (off_t)offset);
    int cause = errno;
    if (file >= 0) {
        close(file);
    }
    if (got < 0) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s: %s", path, strerror(cause));
    }
    return (size_t)got < size ? MB_FAIL(error, MB_BAD_INPUT, "%s is cut off", path) : MB_OK;
}

mb_status_t mb_calls_refuse(const mb_calls_reader_t *reader, mb_error_t *error) {
    return MB_FAIL(error, MB_BAD_INPUT, "%s is damaged at record %" PRIu64, reader->path,
                   reader->position);
}

mb_status_t mb_calls_start_reading(mb_calls_reader_t *reader, const char *path,
                                   size_t buffered_records, mb_error_t *error) {
    *reader = (mb_calls_reader_t){.path = path};
    mb_calls_header_t *header = &reader->header;
    MB_TRY(read_at(path, 0, header, sizeof *header, error));
    if (memcmp(header->magic, MB_CALLS_MAGIC, sizeof header->magic) != 0) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s is not a matchbench call trace", path);
    }
    if (header->version != MB_CALLS_VERSION) {
        return MB_FAIL(error, MB_BAD_INPUT, "%s comes from a later release of matchbench", path);
    }
    if (header->state >= MB_TRACE_STATES || header->rank >= header->ranks ||
        header->count > MB_TRACE_MAX_BYTES / sizeof(mb_call_t) ||
        header->ended_ns < header->started_ns) {
        return mb_calls_refuse(reader, error);
    }
    reader->capacity = header->count < buffered_records ? header->count : buffered_records;
    reader->buffer = mb_allocate(reader->capacity, sizeof *reader->buffer);
    return MB_OK;
}

void mb_calls_release_reader(mb_calls_reader_t *reader) {
    free(reader->buffer);
    reader->buffer = NULL;
}

static mb_status_t take(mb_calls_reader_t *reader, void *record, mb_error_t *error) {
    if (!mb_calls_has_more(reader)) {
        return mb_calls_refuse(reader, error);
    }
    if (reader->taken == reader->filled) {
        uint64_t left = reader->header.count - reader->position;
        reader->filled = left < reader->capacity ? left : reader->capacity;
        reader->taken = 0;
        MB_TRY(read_at(reader->path, MB_CALLS_FIRST + reader->position * sizeof(mb_call_t),
                       reader->buffer, reader->filled * sizeof(mb_call_t), error));
    }
    memcpy(record, &reader->buffer[reader->taken++], sizeof(mb_call_t));
    reader->position++;
    return MB_OK;
}

mb_status_t mb_calls_read(mb_calls_reader_t *reader, mb_call_t *call, mb_error_t *error) {
    MB_TRY(take(reader, call, error));
    if (call->kind >= MB_CALL_KINDS || call->comm >= MB_CALLS_MAX_COMMUNICATORS) {
        return mb_calls_refuse(reader, error);
    }
    return MB_OK;
}

mb_status_t mb_calls_read_text(mb_calls_reader_t *reader, size_t length, char *text,
                               mb_error_t *error) {
    for (uint64_t record = 0; record < mb_calls_for_text(length); record++) {
        MB_TRY(take(reader, text + record * sizeof(mb_call_t), error));
    }
    text[length] = '\0';
    return MB_OK;
}

uint64_t mb_calls_align(const mb_calls_header_t *header, uint64_t local_ns) {
    const mb_alignment_t *start = &header->at_start, *end = &header->at_end;
    double drift = 0;
    if (end->local_ns > start->local_ns) {
        drift = (double)(int64_t)(end->offset_ns - start->offset_ns) /
                (double)(end->local_ns - start->local_ns);
    }
    if (drift > GREATEST_DRIFT || drift < -GREATEST_DRIFT) {
        drift = 0;
    }
    double since_start = (double)(int64_t)(local_ns - start->local_ns);
    return local_ns + start->offset_ns + (uint64_t)(int64_t)(drift * since_start);
}
