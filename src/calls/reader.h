/*
 * Reads one call trace through a small buffer. The file is open only while that is refilled, so
 * any number of traces can be read side by side.
 */
#ifndef MB_CALLS_READER_H
#define MB_CALLS_READER_H

#include "calls/format.h"
#include "matchbench/status.h"

typedef struct {
    const char *path;
    mb_calls_header_t header;
    uint64_t position; /* of the next record */
    mb_call_t *buffer;
    size_t capacity, filled, taken;
} mb_calls_reader_t;

/* `path` must outlive the reader. Release it even after a failure. */
mb_status_t mb_calls_start_reading(mb_calls_reader_t *reader, const char *path,
                                   size_t buffered_records, mb_error_t *error);
void mb_calls_release_reader(mb_calls_reader_t *reader);

static inline bool mb_calls_has_more(const mb_calls_reader_t *reader) {
    return reader->position < reader->header.count;
}

mb_status_t mb_calls_read(mb_calls_reader_t *reader, mb_call_t *call, mb_error_t *error);

/* The name that follows a new site's record. `text` has room for UINT16_MAX + one record. */
mb_status_t mb_calls_read_text(mb_calls_reader_t *reader, size_t length, char *text,
                               mb_error_t *error);

mb_status_t mb_calls_refuse(const mb_calls_reader_t *reader, mb_error_t *error);

/* From this trace's clock to rank 0's, which is taken to drift away at a steady rate. */
uint64_t mb_calls_align(const mb_calls_header_t *header, uint64_t local_ns);

#endif
