/* What follows from a halo case's options, before anything runs. */
#include <stdlib.h>

#include "halo/halo.h"

/* A request, a fragment and our own bookkeeping, rounded up. */
enum { BYTES_FOR_EACH_MESSAGE = 2048, MOST_PLAN_ROWS = 100000 };

const char *const mb_halo_stencil_names[] = {"5", "7", "9", "27", NULL};
const char *const mb_halo_comm_names[] = {"shared", "per-thread", "per-neighbour", NULL};
const char *const mb_halo_exchange_names[] = {"messages", "persistent", "finepoints", "native",
                                              NULL};

const mb_metric_t mb_halo_metrics[] = {
    [MB_HALO_ITEMS] = {"items_searched", "items", "posted-queue entries examined in one exchange",
                       .main = true, .needs_probe = MB_PROBE_DEPTH, .title = "entries examined",
                       .ideal_fact = "messages", .from_replay = MB_REPLAY_ENTRIES},
    [MB_HALO_ITEMS_OVER_IDEAL] = {"items_over_ideal", "ratio",
                                  "that, divided by one item for each message",
                                  .needs_probe = MB_PROBE_DEPTH, .main = true,
                                  .title = "entries examined over the ideal", .gate = MB_GATE_NEVER,
                                  .from_replay = MB_REPLAY_ENTRIES_OVER_IDEAL},
    [MB_HALO_MAX_DEPTH] = {"max_depth", "items", "the deepest search of the posted queue",
                           .needs_probe = MB_PROBE_DEPTH, .title = "deepest search",
                           .from_replay = MB_REPLAY_MAX_DEPTH},
    [MB_HALO_SEARCH_TIME] = {"search_time_us", "us", "time spent searching the posted queue",
                             .main = true, .needs_probe = MB_PROBE_TIME, .title = "search time"},
    [MB_HALO_EXCHANGE_TIME] = {"exchange_time_us", "us",
                               "from before the releasing barrier to the last receive",
                               .main = true, .title = "exchange time"},
    [MB_HALO_POSTED_HITS] = {"posted_hits", "count", "arrivals that found their receive",
                             .needs_probe = MB_PROBE_DEPTH, .title = "expected arrivals"},
    [MB_HALO_POSTED_MISSES] = {"posted_misses", "count", "arrivals that became unexpected",
                               .needs_probe = MB_PROBE_DEPTH, .title = "unexpected arrivals"},
    [MB_HALO_UNEXPECTED_ITEMS] = {"unexpected_items_searched", "items",
                                  "unexpected-queue entries examined while posting",
                                  .needs_probe = MB_PROBE_DEPTH,
                                  .title = "unexpected entries examined"},
    [MB_HALO_OUT_OF_SEQUENCE] = {"out_of_sequence", "count",
                                 "arrivals that had to wait for an earlier message",
                                 .needs_probe = MB_PROBE_DEPTH,
                                 .title = "arrivals out of sequence"},
    {0},
};

static void add_counts(json_t *object, mb_stencil_counts_t counts) {
    json_object_set_new(object, "messages", json_integer((json_int_t)counts.messages));
    json_object_set_new(object, "receiver_threads",
                        json_integer((json_int_t)counts.receiver_threads));
    json_object_set_new(object, "sender_threads", json_integer((json_int_t)counts.sender_threads));
}

static json_t *list_faces(const mb_stencil_t *stencil) {
    static const char *const names[] = {"corner", "edge", "plane"};
    json_t *faces = json_array();
    for (int dimension = 0; dimension < (stencil->dimensions == 2 ? 2 : 3); dimension++) {
        json_t *face = json_pack("{ss si}", "face", names[dimension], "dimension", dimension);
        add_counts(face, mb_stencil_count_face(stencil, dimension));
        json_array_append_new(faces, face);
    }
    return faces;
}

static mb_status_t validate_exchange(mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    const char *name = mb_halo_exchange_names[config->exchange];
    if (config->exchange == MB_EXCHANGE_MESSAGES) {
        return MB_OK;
    }
    if (config->comm != MB_HALO_SHARED) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--exchange %s needs --comm shared, because threads share a request", name);
    }
    if (mb_saturating_multiply(config->counts.messages, config->size) > INT_MAX) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--exchange %s moves less than 2 GiB", name);
    }
    if (config->exchange == MB_EXCHANGE_NATIVE && !MB_HAS_NATIVE) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "--exchange native: " MB_WHY_NO_NATIVE);
    }
    if (config->exchange != MB_EXCHANGE_PERSISTENT) {
        json_object_set_new(c->facts, "unseen_by_traces", json_true());
    }
    return MB_OK;
}

mb_status_t mb_halo_validate(mb_case_t *c) {
    mb_halo_config_t *config = c->config;
    int points = (int)strtol(mb_halo_stencil_names[config->points], NULL, 10);
    if (config->shape.dimensions == 0) {
        bool is_2d = points == 5 || points == 9;
        config->shape = is_2d ? (mb_shape_t){2, {2, 2, 1}} : (mb_shape_t){3, {2, 2, 2}};
    }
    MB_TRY(mb_stencil_init(&config->stencil, points, &config->shape, &c->error));
    config->counts = mb_stencil_count(&config->stencil);
    add_counts(c->facts, config->counts);
    json_object_set_new(c->facts, "faces", list_faces(&config->stencil));
    return validate_exchange(c);
}

static uint32_t count_comms(const mb_halo_config_t *config) {
    return config->comm == MB_HALO_PER_THREAD      ? (uint32_t)config->counts.receiver_threads
           : config->comm == MB_HALO_PER_NEIGHBOUR ? (uint32_t)config->stencil.points - 1
                                                   : 1;
}

json_t *mb_halo_plan(const mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    mb_stencil_plan_t plan;
    mb_error_t error;
    if (config->counts.messages > MOST_PLAN_ROWS ||
        mb_stencil_plan(&config->stencil, &plan, &error) != MB_OK) {
        return json_pack("[{ss}]", "note", "too many messages to list");
    }
    json_t *rows = json_array();
    for (uint64_t tag = 0; tag < plan.counts.messages; tag++) {
        const mb_stencil_message_t *message = &plan.messages[tag];
        const int8_t *at = message->neighbour;
        json_t *neighbour = config->stencil.dimensions == 2
                                ? json_sprintf("%+d,%+d", at[0], at[1])
                                : json_sprintf("%+d,%+d,%+d", at[0], at[1], at[2]);
        json_array_append_new(rows,
                              json_pack("{sI so sI sI}", "tag", (json_int_t)tag, "neighbour",
                                        neighbour, "sender_thread", (json_int_t)message->sender,
                                        "receiver_thread", (json_int_t)message->receiver));
    }
    mb_stencil_release_plan(&plan);
    return rows;
}

void mb_halo_state_needs(const mb_case_t *c, uint64_t threads, int sides, mb_needs_t *needs) {
    const mb_halo_config_t *config = c->config;
    needs->threads = threads;
    needs->bytes = mb_saturating_multiply(config->counts.messages * (uint64_t)sides,
                                          config->size + BYTES_FOR_EACH_MESSAGE);
    needs->largest_tag = config->counts.messages - 1;
    needs->communicators = count_comms(config);
    needs->overtaking = config->overtaking;
}
