/* The hooks' share of a profile. All but the first three run under the matching lock. */
#ifndef MB_PROBE_OB1_PROFILE_H
#define MB_PROBE_OB1_PROFILE_H

#include "profiler/store.h"
#include "trace/writer.h"

struct ompi_communicator_t;

/*
 * Two clock reads cost as much as a short search. So one search in this many is timed and stands
 * for the others, except that the search after a very deep one is always timed.
 */
enum { MB_SAMPLING_PERIOD = 64, MB_VERY_DEEP = 1024 };

typedef struct {
    mb_profile_row_t *row;
    mb_stream_t *stream; /* NULL without a trace */
    struct ompi_communicator_t *comm;
    uint64_t lottery;
    bool was_very_deep[MB_QUEUE_COUNT];
} mb_ob1_profile_t;

/* Returns whether the communicator is profiled. */
bool mb_ob1_profile_attach(mb_ob1_profile_t *profile, struct ompi_communicator_t *comm);
void mb_ob1_profile_detach(mb_ob1_profile_t *profile);
void mb_ob1_profile_finish(void);

void mb_ob1_profile_add_time(mb_ob1_profile_t *profile, mb_outcome_t outcome, uint32_t depth,
                             uint64_t time_ns);
void mb_ob1_profile_name_engine(mb_ob1_profile_t *profile, const char *name);

static inline mb_queue_id_t mb_queue_of(mb_outcome_t outcome) {
    return outcome <= MB_POSTED_MISS ? MB_QUEUE_POSTED : MB_QUEUE_UNEXPECTED;
}

/* Steps of the golden ratio fall in with no program's period. */
static inline bool mb_ob1_profile_wants_time(mb_ob1_profile_t *profile, mb_queue_id_t queue) {
    profile->lottery += 0x9e3779b97f4a7c15U;
    return profile->lottery < UINT64_MAX / MB_SAMPLING_PERIOD || profile->was_very_deep[queue];
}

static inline void mb_ob1_profile_add_depth(mb_ob1_profile_t *profile, mb_outcome_t outcome,
                                            uint32_t depth) {
    mb_profile_searches_t *searches = &profile->row->searches[outcome];
    searches->items += depth;
    if (depth > searches->max_depth) {
        searches->max_depth = depth;
    }
    mb_histogram_add(&searches->depths, depth);
    profile->was_very_deep[mb_queue_of(outcome)] = depth >= MB_VERY_DEEP;
}

static inline void mb_ob1_profile_trace(mb_ob1_profile_t *profile, mb_event_t event) {
    if (__builtin_expect(profile->stream != NULL, 0)) {
        mb_stream_add(profile->stream, event);
    }
}

/* A message that completes a blocking probe searches again, and counts as a message only then. */
static inline void mb_ob1_profile_arrival(mb_ob1_profile_t *profile, mb_event_t event,
                                          uint64_t bytes, bool met_probe) {
    if (event.hit) {
        profile->row->lengths[MB_QUEUE_POSTED]--;
    } else {
        mb_profile_lengthen(profile->row, MB_QUEUE_UNEXPECTED);
    }
    if (!met_probe) {
        mb_profile_add_message(profile->row, bytes);
    }
    mb_ob1_profile_trace(profile, event);
}

static inline void mb_ob1_profile_receive(mb_ob1_profile_t *profile, mb_event_t event) {
    mb_profile_row_t *row = profile->row;
    bool takes = event.kind == MB_EVENT_RECEIVE || event.kind == MB_EVENT_MATCHED_POLL;
    if (event.hit) {
        row->lengths[MB_QUEUE_UNEXPECTED] -= takes;
    } else if (event.kind <= MB_EVENT_PROBE) {
        mb_profile_lengthen(row, MB_QUEUE_POSTED);
    }
    /* Other negative tags are the library's own. */
    if (event.envelope.tag >= MB_MATCH_ANY) {
        ++*(event.kind == MB_EVENT_RECEIVE ? &row->receives : &row->probes);
        if ((event.envelope.source | event.envelope.tag) < 0) {
            row->any_source += event.envelope.source == MB_MATCH_ANY;
            row->any_tag += event.envelope.tag == MB_MATCH_ANY;
        }
    }
    mb_ob1_profile_trace(profile, event);
}

static inline void mb_ob1_profile_cancel(mb_ob1_profile_t *profile, uint32_t distance) {
    profile->row->cancels++;
    profile->row->lengths[MB_QUEUE_POSTED]--;
    mb_ob1_profile_trace(profile, (mb_event_t){.kind = MB_EVENT_CANCEL, .detail = distance});
}

#endif
