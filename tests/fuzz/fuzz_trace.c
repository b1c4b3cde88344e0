/* Any bytes are a trace that every engine replays alike, or are refused with a reason. */
#include "fuzz.h"
#include "trace/replay.h"

enum { FEW_BINS = 3 };

static void compare_engines(const mb_trace_t *trace) {
    atomic_bool progress = false;
    mb_error_t error;
    mb_replay_t first, replay;
    mb_status_t first_status =
        mb_replay_run(trace, mb_match_engines[0], FEW_BINS, &progress, &first, &error);
    for (int i = 1; mb_match_engines[i] != NULL; i++) {
        mb_status_t status =
            mb_replay_run(trace, mb_match_engines[i], FEW_BINS, &progress, &replay, &error);
        require(status == first_status && replay.matches == first.matches, "the engines agree");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static mb_trace_t trace;
    mb_error_t error = {""};
    if (mb_trace_decode(data, size, &trace, &error) == MB_OK) {
        require(trace.event_count <= size, "an event takes at least one byte");
        compare_engines(&trace);
    } else {
        require(error.message[0] != '\0', "a refusal has a reason");
    }
    mb_trace_release(&trace);
    return 0;
}
