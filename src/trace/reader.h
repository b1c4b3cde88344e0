/* Decodes a trace, and trusts nothing in it. */
#ifndef MB_TRACE_READER_H
#define MB_TRACE_READER_H

#include "matchbench/status.h"
#include "trace/format.h"

typedef struct {
    mb_event_t *events;
    size_t count, capacity;
    mb_envelope_t last;
} mb_events_t;

typedef struct {
    mb_trace_state_t state;
    uint32_t rank;
    uint64_t event_count;
    mb_events_t streams[MB_TRACE_MAX_STREAMS];
} mb_trace_t;

/* The trace starts zeroed. Release it whatever these return. */
mb_status_t mb_trace_decode(const uint8_t *bytes, size_t size, mb_trace_t *trace,
                            mb_error_t *error);
mb_status_t mb_trace_load(const char *path, mb_trace_t *trace, mb_error_t *error);
void mb_trace_release(mb_trace_t *trace);

#endif
