/*
 * Records one communicator's searches in its row of the profile, and in its stream of the trace.
 * Both probes use it. The caller serialises the calls on one recorder.
 */
#ifndef MB_PROBE_RECORDER_H
#define MB_PROBE_RECORDER_H

#include "probe/store.h"
#include "trace/writer.h"

/*
 * Two clock reads cost as much as a short search. So one search in this many is timed and stands
 * for the others, except that the search after a very deep one is always timed.
 */
enum { MB_SAMPLING_PERIOD = 64, MB_VERY_DEEP = 1024 };

#define MB_ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct {
    mb_profile_row_t *row;
    mb_stream_t *stream; /* NULL without a trace */
    uint32_t lottery, winning_below[MB_QUEUE_COUNT];
} mb_recorder_t;

typedef struct {
    const char *folder;
    bool counts;          /* false keeps only the run time */
    uint64_t trace_bytes; /* 0 for no trace */
} mb_recording_t;

/* The start and the end of this process's run. A file that cannot be made is done without. */
void mb_recording_start(mb_recording_t recording, int rank, int ranks);
void mb_recording_finish(void);

/* Returns false where the profile is not open or has no more room. */
bool mb_recorder_attach(mb_recorder_t *recorder, uint64_t id, uint64_t size);

static inline bool mb_recorder_is_sample(const mb_recorder_t *recorder, mb_queue_id_t queue) {
    return recorder->lottery <= recorder->winning_below[queue];
}

/*
 * Whether to time the search that now begins. The step is irrational (2^32 divided by the golden
 * ratio), so the sample cannot lock onto a loop's period.
 */
static inline bool mb_recorder_draw(mb_recorder_t *recorder, mb_queue_id_t queue) {
    recorder->lottery += 0x9e3779b9U;
    return mb_recorder_is_sample(recorder, queue);
}

/* `started` is the clock at the start of the search, or 0 if it was not read. */
static inline bool mb_recorder_needs_timing(uint64_t started, uint32_t depth) {
    return started != 0 || depth >= MB_VERY_DEEP;
}

/* Ends such a search. Call it first, because it reads the clock. */
void mb_recorder_add_time(mb_recorder_t *recorder, uint64_t started, uint32_t depth,
                          mb_outcome_t outcome);

MB_ALWAYS_INLINE void mb_recorder_add_depth(mb_profile_searches_t *searches, uint32_t depth) {
    if (depth == 0) {
        searches->depths.bins[0]++;
        return;
    }
    searches->items += depth;
    if (depth > searches->max_depth) {
        searches->max_depth = depth;
    }
    mb_histogram_add(&searches->depths, depth);
}

/* A message has searched the posted queue. */
MB_ALWAYS_INLINE void mb_recorder_add_arrival(mb_recorder_t *recorder, uint32_t depth, bool hit,
                                              mb_envelope_t message) {
    mb_profile_row_t *row = recorder->row;
    if (hit) {
        mb_recorder_add_depth(&row->searches[MB_POSTED_HIT], depth);
        row->lengths[MB_QUEUE_POSTED]--;
    } else {
        mb_recorder_add_depth(&row->searches[MB_POSTED_MISS], depth);
        mb_profile_lengthen(row, MB_QUEUE_UNEXPECTED);
    }
    if (recorder->stream != NULL) {
        mb_stream_add(recorder->stream, (mb_event_t){MB_EVENT_ARRIVAL, hit, message, 0});
    }
}

/* A receive or a probe has searched the unexpected queue. */
MB_ALWAYS_INLINE void mb_recorder_add_receive(mb_recorder_t *recorder, uint32_t depth,
                                              mb_event_t event) {
    mb_profile_row_t *row = recorder->row;
    mb_envelope_t wanted = event.envelope;
    if (event.hit) {
        mb_recorder_add_depth(&row->searches[MB_UNEXPECTED_HIT], depth);
        row->lengths[MB_QUEUE_UNEXPECTED] -=
            event.kind == MB_EVENT_RECEIVE || event.kind == MB_EVENT_MATCHED_POLL;
    } else {
        mb_recorder_add_depth(&row->searches[MB_UNEXPECTED_MISS], depth);
        if (event.kind <= MB_EVENT_PROBE) {
            mb_profile_lengthen(row, MB_QUEUE_POSTED);
        }
    }
    /* Other negative tags are the library's own. */
    if (wanted.tag >= MB_MATCH_ANY) {
        ++*(event.kind == MB_EVENT_RECEIVE ? &row->receives : &row->probes);
        if ((wanted.source | wanted.tag) < 0) {
            row->any_source += wanted.source == MB_MATCH_ANY;
            row->any_tag += wanted.tag == MB_MATCH_ANY;
        }
    }
    if (recorder->stream != NULL) {
        mb_stream_add(recorder->stream, event);
    }
}

/* The receive of `distance` receives and probes ago has left the posted queue without a search. */
void mb_recorder_withdraw(mb_recorder_t *recorder, uint32_t distance);

#endif
