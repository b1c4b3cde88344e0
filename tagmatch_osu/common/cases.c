/* What follows from a case's options, before anything runs. */
#include <math.h>
#include <string.h>

#include "common/options.h"

enum { PAGE = 4096, BYTES_FOR_EACH_REQUEST = 1024 };

#define PROBE_METRICS                                                                              \
    [MB_OSU_ITEMS] = {"items_searched",                                                            \
                      "items",                                                                     \
                      "posted-queue entries examined for each message",                            \
                      .main = true,                                                                \
                      .needs_probe = MB_PROBE_DEPTH,                                               \
                      .title = "entries examined"},                                                \
    [MB_OSU_SEARCH_TIME] = {"search_time_us", "us", "time spent searching them, for each message", \
                            .needs_probe = MB_PROBE_TIME, .title = "search time"}

const char *const mb_osu_wildcard_names[] = {"none", "transient", "permanent", NULL};
const char *const mb_osu_wildcard_kind_names[] = {"tag", "source", NULL};
const char *const mb_osu_buffer_names[] = {"single", "multiple", NULL};

const mb_metric_t mb_osu_latency_metrics[] = {
    [MB_OSU_FIGURE] = {"latency_us", "us", "half the mean round trip", .main = true,
                       .title = "latency"},
    [MB_OSU_P50] = {"latency_p50_us", "us", "with -z: the median iteration",
                    .title = "median latency"},
    [MB_OSU_P90] = {"latency_p90_us", "us", "with -z: the 90th percentile",
                    .title = "90th percentile of latency"},
    [MB_OSU_P99] = {"latency_p99_us", "us", "with -z: the 99th percentile",
                    .title = "99th percentile of latency"},
    [MB_OSU_BARE] = {"bare_latency_us", "us", "with --bare: the same from the simplest loop",
                     .title = "latency of a bare loop"},
    PROBE_METRICS,
    {0},
};

const mb_metric_t mb_osu_bandwidth_metrics[] = {
    [MB_OSU_FIGURE] = {"bandwidth_mb_s", "MB/s", "of all pairs together; MB is 10^6 bytes",
                       .higher_is_better = true, .main = true, .title = "bandwidth"},
    [MB_OSU_P50] = {"bandwidth_p50_mb_s", "MB/s", "with -z: of the median window",
                    .higher_is_better = true, .title = "median bandwidth"},
    [MB_OSU_P90] = {"bandwidth_p90_mb_s", "MB/s", "with -z: what 90% of windows reach",
                    .higher_is_better = true, .title = "bandwidth of 90% of windows"},
    [MB_OSU_P99] = {"bandwidth_p99_mb_s", "MB/s", "with -z: what 99% of windows reach",
                    .higher_is_better = true, .title = "bandwidth of 99% of windows"},
    [MB_OSU_BARE] = {"bare_bandwidth_mb_s", "MB/s", "with --bare: the same from the simplest loop",
                     .higher_is_better = true, .title = "bandwidth of a bare loop"},
    PROBE_METRICS,
    [MB_OSU_RATE] = {"message_rate", "1/s", "messages of all pairs together",
                     .higher_is_better = true, .title = "message rate"},
    {0},
};

static mb_status_t choose_iterations(mb_osu_config_t *config, mb_error_t *error) {
    /* For small and for large messages. */
    static const mb_osu_counts_t pingpong[] = {{10000, 100}, {1000, 10}};
    static const mb_osu_counts_t windows[] = {{100, 10}, {20, 2}};
    /* Emptying the caches takes milliseconds, so a cold ping-pong gets the shorter counts. */
    const mb_osu_counts_t *defaults = config->window > 0 || config->cold_cache ? windows : pingpong;
    mb_osu_counts_t counts;
    MB_TRY(mb_osu_choose_counts(defaults[config->size > MB_OSU_LARGE_MESSAGE], config->iterations,
                                config->skip, &counts, error));
    /* Every sending thread takes the same number. */
    uint64_t senders = config->threads.sides[0];
    config->iterations = (counts.timed + senders - 1) / senders * senders;
    config->skipped = counts.skipped;
    return MB_OK;
}

static void describe_queue(mb_case_t *c, mb_osu_config_t *config) {
    bool is_known = strcmp(c->pml, "ucx") == 0;
    config->colliders = (uint64_t)llround((double)config->depth * config->collisions / 100);
    json_object_set_new(c->facts, "tag_layout", json_string(is_known ? "open-mpi-ucx" : "unknown"));
    json_object_set_new(c->facts, "colliders",
                        is_known ? json_integer((json_int_t)config->colliders) : json_null());
    if (config->wildcard == MB_WILDCARD_NONE) {
        json_object_set_new(c->params, "wildcard_kind", json_null());
    }
}

static mb_status_t validate(mb_case_t *c) {
    mb_osu_config_t *config = c->config;
    if (config->threads.dimensions == 0) {
        config->threads = (mb_shape_t){2, {1, 1, 1}};
    } else {
        json_object_set_new(
            c->params, "threads",
            json_sprintf("%u:%u", config->threads.sides[0], config->threads.sides[1]));
    }
    if (config->wildcard != MB_WILDCARD_NONE && c->hints) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--wildcard would break the promise of --hints");
    }
    if (config->any_source && c->hints) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--any-source would break the promise of --hints");
    }
    if (config->bare &&
        (config->prepost || config->cold_cache || config->validation || config->tail ||
         config->threads.sides[0] * (uint64_t)config->threads.sides[1] > 1)) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--bare compares plain loops, so it goes with none of --prepost, "
                       "--cold-cache, -c, -z and threads");
    }
    MB_TRY(choose_iterations(config, &c->error));
    json_object_set_new(c->facts, "iterations", json_integer((json_int_t)config->iterations));
    json_object_set_new(c->facts, "skipped", json_integer((json_int_t)config->skipped));
    json_object_set_new(c->facts, "data_checked", json_string(config->validation ? "all" : "last"));
    json_object_set_new(c->facts, "method", json_string("each iteration timed"));
    describe_queue(c, config);
    return MB_OK;
}

mb_status_t mb_osu_validate_pair(mb_case_t *c) {
    json_object_set_new(c->facts, "ranks", json_integer(2));
    return validate(c);
}

mb_status_t mb_osu_validate_many_pairs(mb_case_t *c) {
    if (c->ranks % 2 != 0) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "needs an even number of ranks, but has %d",
                       c->ranks);
    }
    mb_osu_config_t *config = c->config;
    config->starts_windows_together = true;
    if (c->ranks > 0) {
        json_object_set_new(c->params, "pairs", json_integer(c->ranks / 2));
    }
    return validate(c);
}

static size_t count_slots(const mb_osu_config_t *config, size_t threads) {
    if (config->window > 0) {
        bool own = config->buffers == MB_BUFFERS_MULTIPLE || config->prepost || config->validation;
        return own ? config->window : 1;
    }
    /* A checked step has one message for each sending thread, and all must survive to its end. */
    size_t for_check = config->validation ? (config->threads.sides[0] + threads - 1) / threads : 1;
    size_t for_prepost = config->prepost ? 2 : 1;
    return threads * (for_check > for_prepost ? for_check : for_prepost);
}

mb_osu_t mb_osu_lay_out(const mb_case_t *c) {
    const mb_osu_config_t *config = c->config;
    int pairs = c->ranks / 2;
    bool sends = c->rank < pairs;
    int threads = (int)config->threads.sides[sends ? 0 : 1];
    return (mb_osu_t){
        .config = config,
        .peer = sends ? c->rank + pairs : c->rank - pairs,
        .sends = sends,
        .threads = threads,
        .slots = count_slots(config, (size_t)threads),
        .stride = (config->size / PAGE + (config->size % PAGE != 0 || config->size == 0)) * PAGE,
    };
}

void mb_osu_state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_osu_config_t *config = c->config;
    mb_osu_t layout = mb_osu_lay_out(c);
    uint64_t fillers =
        mb_saturating_multiply(config->depth, config->filler_size + BYTES_FOR_EACH_REQUEST);
    uint64_t rest = 2 * layout.slots * layout.stride + config->window * BYTES_FOR_EACH_REQUEST +
                    (config->cold_cache ? 2 * c->cache_bytes : 0) +
                    (config->tail ? config->iterations * sizeof(double) : 0);
    needs->threads = (uint64_t)layout.threads;
    needs->bytes = mb_saturating_add(fillers, rest);
}
