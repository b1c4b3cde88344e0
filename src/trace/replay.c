#include "trace/replay.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    const mb_match_engine_t *engine;
    mb_match_config_t config;
    mb_matcher_t *matcher;
    /* For each receive and probe so far: its entry while it is queued. That place is its item. */
    mb_match_entry_t **posted;
    size_t posted_count;
    mb_replay_t totals;
} player_t;

static void count(player_t *player, mb_outcome_t outcome, uint32_t depth) {
    player->totals.searches[outcome]++;
    player->totals.items[outcome] += depth;
    player->totals.max_depth = depth > player->totals.max_depth ? depth : player->totals.max_depth;
}

static bool keep_message(player_t *player, const mb_event_t *event) {
    return player->engine->umq_append(player->matcher, event->envelope, player) != NULL;
}

static bool arrive(player_t *player, const mb_event_t *event) {
    uint32_t depth;
    mb_match_entry_t **place = player->engine->prq_take(player->matcher, event->envelope, &depth);
    count(player, place != NULL ? MB_POSTED_HIT : MB_POSTED_MISS, depth);
    if (place == NULL) {
        return !event->hit && keep_message(player, event);
    }
    *place = NULL;
    player->totals.matches++;
    return event->hit;
}

static bool receive(player_t *player, const mb_event_t *event) {
    const mb_match_engine_t *engine = player->engine;
    uint32_t depth;
    mb_match_entry_t **place = &player->posted[player->posted_count++];
    mb_match_entry_t *message = engine->umq_find(player->matcher, event->envelope, &depth);
    count(player, message != NULL ? MB_UNEXPECTED_HIT : MB_UNEXPECTED_MISS, depth);
    *place = NULL;
    if (message == NULL && event->kind <= MB_EVENT_PROBE) {
        *place = engine->prq_append(player->matcher, event->envelope, place);
        return !event->hit && *place != NULL;
    }
    if (message == NULL || !event->hit) {
        return message == NULL && !event->hit;
    }
    /* Stock ob1 rotates among the sources. Taking its choice keeps the queues as they were. */
    if (mb_event_has_detail(event) && message->envelope.source != (int32_t)event->detail) {
        mb_envelope_t chosen = {(int32_t)event->detail, event->envelope.tag};
        message = engine->umq_find(player->matcher, chosen, &depth);
    }
    if (message != NULL &&
        (event->kind == MB_EVENT_RECEIVE || event->kind == MB_EVENT_MATCHED_POLL)) {
        engine->umq_remove(player->matcher, message);
        player->totals.matches++;
    }
    return message != NULL;
}

static bool cancel(player_t *player, uint32_t distance) {
    if (distance == 0 || distance > player->posted_count ||
        player->posted[player->posted_count - distance] == NULL) {
        return false;
    }
    player->engine->prq_cancel(player->matcher, player->posted[player->posted_count - distance]);
    player->posted[player->posted_count - distance] = NULL;
    return true;
}

static bool start_afresh(player_t *player) {
    if (player->matcher != NULL) {
        player->engine->destroy(player->matcher);
    }
    player->matcher = player->engine->create(&player->config);
    player->posted_count = 0;
    return player->matcher != NULL;
}

static bool play(player_t *player, const mb_event_t *event) {
    switch (event->kind) {
    case MB_EVENT_ARRIVAL:
        return arrive(player, event);
    case MB_EVENT_EARLY_ARRIVAL:
        return keep_message(player, event);
    case MB_EVENT_CANCEL:
        return cancel(player, event->detail);
    case MB_EVENT_NEW_COMMUNICATOR:
        return start_afresh(player);
    default:
        return receive(player, event);
    }
}

static mb_status_t play_stream(player_t *player, const mb_events_t *stream, atomic_bool *progress,
                               mb_error_t *error) {
    player->posted = malloc(stream->count * sizeof(mb_match_entry_t *));
    if (player->posted == NULL || !start_afresh(player)) {
        free(player->posted);
        return MB_FAIL(error, MB_UNSUPPORTED, "out of memory");
    }
    /* Not with zeros, which the compiler would leave to page faults inside the timed part. */
    memset(player->posted, 1, stream->count * sizeof(mb_match_entry_t *));
    struct timespec started, ended;
    size_t done = 0;
    clock_gettime(CLOCK_MONOTONIC, &started);
    for (; done < stream->count && play(player, &stream->events[done]); done++) {
        atomic_store_explicit(progress, true, memory_order_relaxed);
    }
    clock_gettime(CLOCK_MONOTONIC, &ended);
    player->totals.seconds +=
        (double)(ended.tv_sec - started.tv_sec) + 1e-9 * (double)(ended.tv_nsec - started.tv_nsec);
    free(player->posted);
    if (done < stream->count) {
        return MB_FAIL(error, MB_FAILED,
                       "event %zu of a communicator did not end as it did in the library", done);
    }
    return MB_OK;
}

mb_status_t mb_replay_run(const mb_trace_t *trace, const mb_match_engine_t *engine, uint32_t bins,
                          atomic_bool *progress, mb_replay_t *replay, mb_error_t *error) {
    player_t player = {.engine = engine, .config = {bins}};
    mb_status_t status = MB_OK;
    for (int i = 0; status == MB_OK && i < MB_TRACE_MAX_STREAMS; i++) {
        if (trace->streams[i].count > 0) {
            status = play_stream(&player, &trace->streams[i], progress, error);
        }
    }
    if (player.matcher != NULL) {
        engine->destroy(player.matcher);
    }
    *replay = player.totals;
    return status;
}
