/*
 * A trace holds one process's matching events.
 * The driver's profiling/layout.py takes the header's layout and the states from this very text.
 *
 * After the header come chunks. Each belongs to one stream, and a stream's chunks, in the order
 * of the file, hold the events of a communicator in the order in which they took its matching lock.
 */
#ifndef MB_TRACE_FORMAT_H
#define MB_TRACE_FORMAT_H

#include "matchbench/match.h"

#define MB_TRACE_MAGIC "MBTRACE\n"
#define MB_TRACE_MAX_BYTES ((uint64_t)1 << 32)

enum { MB_TRACE_VERSION = 1, MB_TRACE_MAX_STREAMS = 4096 };

typedef enum {
    MB_TRACE_PARTIAL, /* the program has not finalised */
    MB_TRACE_COMPLETE,
    MB_TRACE_CAPPED,
    MB_TRACE_NO_SPACE,
    MB_TRACE_REVOKED,
    MB_TRACE_STATES
} mb_trace_state_t;

#define MB_TRACE_STATE_NAMES                                                                       \
    { "partial", "complete", "capped", "disk-full", "revoked" }

typedef struct {
    char magic[8];
    uint32_t version, state, rank;
    uint32_t first_chunk; /* its offset */
    uint64_t length;      /* to the end of the last chunk */
} mb_trace_header_t;

typedef struct {
    uint32_t stream;
    uint32_t size; /* with this header */
    uint32_t used; /* by events */
} mb_trace_chunk_t;

/* An event is one of these with the flags below, and then its numbers. */
typedef enum {
    MB_EVENT_ARRIVAL,         /* searches the receives; is queued on a miss */
    MB_EVENT_RECEIVE,         /* takes a message, or is queued; a blocking matched probe too */
    MB_EVENT_PROBE,           /* leaves the message, or is queued */
    MB_EVENT_POLL,            /* leaves the message, and is never queued */
    MB_EVENT_MATCHED_POLL,    /* takes a message, and is never queued */
    MB_EVENT_EARLY_ARRIVAL,   /* came before its communicator, and is queued without a search */
    MB_EVENT_CANCEL,          /* its one number says how many receives and probes ago */
    MB_EVENT_NEW_COMMUNICATOR /* the stream goes on with empty queues */
} mb_event_kind_t;

enum {
    MB_EVENT_KIND_BITS = 7,
    MB_EVENT_HIT = 8,
    MB_EVENT_SAME_SOURCE = 16, /* as the stream's last event, so it is left out */
    MB_EVENT_SAME_TAG = 32,
    MB_EVENT_MAX_BYTES = 16
};

typedef struct {
    uint8_t kind;
    bool hit;
    mb_envelope_t envelope;
    /* Of a cancel: its distance. Of a hit for any source: the source that the library chose. */
    uint32_t detail;
} mb_event_t;

static inline bool mb_event_searches_messages(const mb_event_t *event) {
    return event->kind >= MB_EVENT_RECEIVE && event->kind <= MB_EVENT_MATCHED_POLL;
}

static inline bool mb_event_has_detail(const mb_event_t *event) {
    return event->kind == MB_EVENT_CANCEL || (event->hit && event->envelope.source == MB_MATCH_ANY);
}

#endif
