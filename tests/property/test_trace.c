/* A trace that is written reads back the same, and no damage to it can hurt the reader. */
#include "testing.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matchbench/statistics.h"
#include "trace/replay.h"
#include "trace/writer.h"

enum { STREAMS = 2, EVENTS = 1500, MOST_BYTES = 1 << 20, MUTANTS = 4000 };

static mb_event_t written[STREAMS][EVENTS];
static _Alignas(mb_trace_header_t) uint8_t file_bytes[MOST_BYTES];
static size_t file_size;
static mb_trace_t trace;
static mb_error_t error;
static uint64_t seed;

static uint32_t draw(uint32_t bound) {
    return (uint32_t)((mb_mix64(++seed) >> 32) * bound >> 32);
}

/* Traffic whose hits and misses come from a real engine, as the probe's do. */
static mb_event_t make_event(const mb_match_engine_t *engine, mb_matcher_t *matcher) {
    static const int32_t tags[] = {0, 1, 200, -17, INT32_MAX, INT32_MIN};
    mb_event_t event = {(uint8_t)draw(MB_EVENT_CANCEL), false, {(int32_t)draw(3), tags[draw(6)]}};
    uint32_t depth;
    if (!mb_event_searches_messages(&event)) {
        event.kind = MB_EVENT_ARRIVAL;
        event.hit = engine->prq_take(matcher, event.envelope, &depth) != NULL;
        assert_true(event.hit || engine->umq_append(matcher, event.envelope, matcher));
        return event;
    }
    event.envelope.source = draw(5) == 0 ? MB_MATCH_ANY : event.envelope.source;
    event.envelope.tag = draw(5) == 0 ? MB_MATCH_ANY : event.envelope.tag;
    mb_match_entry_t *found = engine->umq_find(matcher, event.envelope, &depth);
    event.hit = found != NULL;
    if (found == NULL) {
        assert_true(event.kind > MB_EVENT_PROBE ||
                    engine->prq_append(matcher, event.envelope, matcher));
        return event;
    }
    event.detail = mb_event_has_detail(&event) ? (uint32_t)found->envelope.source : 0;
    if (event.kind == MB_EVENT_RECEIVE || event.kind == MB_EVENT_MATCHED_POLL) {
        engine->umq_remove(matcher, found);
    }
    return event;
}

static int write_trace(void **unused __attribute__((unused))) {
    char folder[] = "/tmp/matchbench-XXXXXX", pattern[64];
    assert_true(mkdtemp(folder) != NULL && mb_trace_open(folder, 7, MOST_BYTES));
    const mb_match_engine_t *list = mb_match_find_engine("list");
    mb_matcher_t *matchers[] = {list->create(NULL), list->create(NULL)};
    for (int i = 0; i < STREAMS * EVENTS; i++) {
        written[i % STREAMS][i / STREAMS] = make_event(list, matchers[i % STREAMS]);
        mb_stream_add(mb_trace_find_stream((uint32_t)i % STREAMS),
                      written[i % STREAMS][i / STREAMS]);
    }
    mb_trace_end(MB_TRACE_COMPLETE);
    list->destroy(matchers[0]);
    list->destroy(matchers[1]);

    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    FILE *file = fopen(found.gl_pathv[0], "rb");
    file_size = fread(file_bytes, 1, sizeof file_bytes, file);
    fclose(file);
    unlink(found.gl_pathv[0]);
    globfree(&found);
    return rmdir(folder);
}

static mb_status_t replay_with(const mb_match_engine_t *engine) {
    static atomic_bool progress;
    mb_replay_t replay;
    return mb_replay_run(&trace, engine, 7, &progress, &replay, &error);
}

TEST(events_read_back_and_replay_on_every_engine) {
    assert_int_equal(mb_trace_decode(file_bytes, file_size, &trace, &error), MB_OK);
    assert_true(trace.rank == 7 && trace.state == MB_TRACE_COMPLETE);
    assert_int_equal(trace.event_count, STREAMS * EVENTS);
    for (int i = 0; i < STREAMS * EVENTS; i++) {
        const mb_event_t *ours = &written[i / EVENTS][i % EVENTS];
        const mb_event_t *read = &trace.streams[i / EVENTS].events[i % EVENTS];
        assert_true(ours->kind == read->kind && ours->hit == read->hit &&
                    ours->detail == read->detail);
        assert_memory_equal(&ours->envelope, &read->envelope, sizeof ours->envelope);
    }
    for (int i = 0; mb_match_engines[i] != NULL; i++) {
        assert_int_equal(replay_with(mb_match_engines[i]), MB_OK);
    }
    trace.streams[1].events[EVENTS / 2].hit ^= true;
    assert_int_equal(replay_with(mb_match_engines[0]), MB_FAILED);
    mb_trace_release(&trace);
}

/* On the heap and of exactly that size, so that the sanitizer sees a read past the end. */
static uint8_t *copy_start(size_t size) {
    return memcpy(malloc(size + (size == 0)), file_bytes, size);
}

TEST(every_cut_is_refused) {
    for (size_t size = 0; size < file_size; size += size < 64 ? 1 : 509) {
        uint8_t *bytes = copy_start(size);
        assert_int_equal(mb_trace_decode(bytes, size, &trace, &error), MB_BAD_INPUT);
        assert_non_null(strstr(error.message, size < 8 ? "not a matchbench trace" : "cut off"));
        free(bytes);
    }
}

TEST(mutants_are_refused_or_replayed_safely) {
    size_t page = ((const mb_trace_header_t *)(const void *)file_bytes)->first_chunk;
    int refused = 0, diverged = 0;
    for (int round = 0; round < MUTANTS; round++) {
        uint8_t *bytes = copy_start(file_size);
        for (uint32_t left = 1 + draw(3); left > 0; left--) {
            /* Half of the damage goes where the headers are. */
            size_t at =
                draw((uint32_t)(file_size / page)) * page + draw(draw(2) ? 32 : (uint32_t)page);
            bytes[at] = (uint8_t)(draw(2) ? draw(256) : bytes[at] ^ 1U << draw(8));
        }
        mb_status_t status = mb_trace_decode(bytes, file_size, &trace, &error);
        assert_true(status == MB_OK || status == MB_BAD_INPUT);
        refused += status != MB_OK;
        diverged += status == MB_OK && replay_with(mb_match_engines[round % 5]) != MB_OK;
        mb_trace_release(&trace);
        free(bytes);
    }
    assert_true(refused > MUTANTS / 10 && diverged > MUTANTS / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_read_back_and_replay_on_every_engine),
        cmocka_unit_test(every_cut_is_refused),
        cmocka_unit_test(mutants_are_refused_or_replayed_safely),
    };
    return cmocka_run_group_tests(tests, write_trace, NULL);
}
