#include "probe/recorder.h"

#include "probe/clock.h"

#define USUAL_ODDS (UINT32_MAX / MB_SAMPLING_PERIOD)

/* A sample that took longer was interrupted, and must not stand for its neighbours. */
enum { MOST_NS = 1000, MOST_NS_FOR_EACH_ITEM = 100 };

static uint64_t clock_floor_ns;

void mb_recording_start(mb_recording_t recording, int rank, int ranks) {
    if (recording.counts) {
        clock_floor_ns = mb_clock_measure_floor();
    }
    if (mb_profile_open(recording.folder, "probe", rank, ranks) && recording.trace_bytes > 0) {
        mb_trace_open(recording.folder, rank, recording.trace_bytes);
    }
}

void mb_recording_finish(void) {
    mb_profile_finish();
    mb_trace_end(MB_TRACE_COMPLETE);
}

bool mb_recorder_attach(mb_recorder_t *recorder, uint64_t id, uint64_t size) {
    recorder->row = mb_profile_claim_row(id, size);
    if (recorder->row == NULL) {
        return false;
    }
    recorder->winning_below[MB_QUEUE_POSTED] = USUAL_ODDS;
    recorder->winning_below[MB_QUEUE_UNEXPECTED] = USUAL_ODDS;
    recorder->stream = mb_trace_find_stream(mb_profile_number_row(recorder->row));
    if (recorder->stream != NULL && recorder->row->communicators > 1) {
        mb_stream_add(recorder->stream, (mb_event_t){.kind = MB_EVENT_NEW_COMMUNICATOR});
    }
    return true;
}

static uint64_t measure_sample(uint64_t started, uint32_t depth) {
    uint64_t time_ns = mb_clock_ns_since(started);
    uint64_t most_ns = MOST_NS + (uint64_t)depth * MOST_NS_FOR_EACH_ITEM;
    time_ns = time_ns > clock_floor_ns ? time_ns - clock_floor_ns : 0;
    return time_ns < most_ns ? time_ns : most_ns;
}

void mb_recorder_add_time(mb_recorder_t *recorder, uint64_t started, uint32_t depth,
                          mb_outcome_t outcome) {
    mb_queue_id_t queue = outcome <= MB_POSTED_MISS ? MB_QUEUE_POSTED : MB_QUEUE_UNEXPECTED;
    if (mb_recorder_is_sample(recorder, queue)) {
        uint64_t time_ns = measure_sample(started, depth);
        bool was_by_chance = recorder->winning_below[queue] == USUAL_ODDS;
        recorder->row->searches[outcome].time_ns +=
            was_by_chance ? time_ns * MB_SAMPLING_PERIOD : time_ns;
    }
    recorder->winning_below[queue] = depth >= MB_VERY_DEEP ? UINT32_MAX : USUAL_ODDS;
}

void mb_recorder_withdraw(mb_recorder_t *recorder, uint32_t distance) {
    recorder->row->lengths[MB_QUEUE_POSTED]--;
    if (recorder->stream != NULL) {
        mb_stream_add(recorder->stream, (mb_event_t){.kind = MB_EVENT_CANCEL, .detail = distance});
    }
}
