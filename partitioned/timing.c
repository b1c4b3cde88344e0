/*
 * The finepoints paper's benchmark. A trial has a timed round, and one in which the receiver
 * watches partitions arrive, which would disturb the timing. A mode that can send early then has
 * a third, by a single send, to measure its gain against.
 */
#include <inttypes.h>
#include <limits.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "rounds.h"

enum { BANDWIDTH, COMPLETION, EARLY, ITEMS, MATCHES, TRANSFERS, GAIN, PREDICTED_GAIN };
enum { MAX_PARTITIONS = 1 << 20, PAGE = 4096, BYTES_FOR_EACH_PARTITION = 2048 };

static const char *const mode_names[] = {"single", "multi",      "finepoints", "ipsend",
                                         "native", "persistent", NULL};
static const char *const arrival_names[] = {"late", "uniform", "normal", NULL};
static const char *const consume_names[] = {"whole", "partitions", NULL};
static const char *const compute_names[] = {"spin", "sleep", NULL};

#define FIELD(field) .offset = offsetof(mb_partitioned_config_t, field), .param = #field

static const mb_option_t options[] = {
    {"size", MB_OPT_SIZE, FIELD(size), .traits = {.axis = true}, .fallback = "16M", .min = 1,
     .max = INT_MAX, .help = "bytes in the whole buffer"},
    {"threads", MB_OPT_COUNT, FIELD(threads), .fallback = "8", .min = 1, .max = MB_MAX_THREADS,
     .help = "sending threads"},
    {"partitions", MB_OPT_COUNT, FIELD(partitions), .min = 1, .max = MAX_PARTITIONS,
     .help = "equal parts of the buffer, dealt to the threads in blocks (default: one each)"},
    {"compute-ms", MB_OPT_REAL, FIELD(compute_ms), .fallback = "10", .max = 60000,
     .help = "how long every thread computes before it marks its partitions"},
    {"noise", MB_OPT_REAL, FIELD(noise),
     .traits = {.axis = true, .title = "noise, % of compute time"}, .fallback = "4", .max = 1000,
     .help = "percentage of the compute time by which a thread can be late"},
    {"arrivals", MB_OPT_CHOICE, FIELD(arrivals), .traits = {.plain = "late"}, .fallback = "late",
     .choices = arrival_names,
     .help = "one thread is late by the whole noise, or each by a random part of it"},
    {"consume-ms", MB_OPT_REAL, FIELD(consume_ms), .traits = {.plain = "0"}, .fallback = "0",
     .max = 60000,
     .help = "how long the receiver works on the whole buffer before it acknowledges"},
    {"consume", MB_OPT_CHOICE, FIELD(consume), .traits = {.plain = "whole", .alongside = true},
     .fallback = "whole", .choices = consume_names,
     .help = "the receiver waits for everything, or works on each partition as it arrives"},
    {"compute", MB_OPT_CHOICE, FIELD(compute), .fallback = "spin", .choices = compute_names,
     .help = "threads that outnumber their CPUs always sleep"},
    {"aggregate", MB_OPT_SIZE, FIELD(aggregate), .traits = {.alongside = true}, .fallback = "0",
     .max = INT_MAX, .help = "finepoints: bytes to gather before a transfer"},
    {"aggregate-timeout-us", MB_OPT_COUNT, FIELD(aggregate_timeout_us), .fallback = "0",
     .max = INT_MAX, .help = "finepoints: how long ready bytes may wait for more; 0 for no limit"},
    {"transport", MB_OPT_CHOICE, FIELD(transport), .fallback = "auto",
     .choices = mb_transport_names,
     .help = "finepoints: auto uses RMA only between hosts, if a trial put arrives early"},
    {"mode", MB_OPT_CHOICE, FIELD(mode), .traits = {.alongside = true},
     .fallback = "single,multi,finepoints", .choices = mode_names,
     .help = "one send, one for each partition, the library's two forms, MPI-4's own calls, or "
             "one persistent send"},
    {"conformance", MB_OPT_FLAG, offsetof(mb_partitioned_config_t, conformance),
     .help = "check known bugs of partitioned calls instead; add --help for its options"},
    {0},
};

static const mb_metric_t metrics[] = {
    [BANDWIDTH] = {"perceived_bandwidth_mb_s", "MB/s", "the size divided by the completion time",
                   .higher_is_better = true, .main = true, .title = "perceived bandwidth"},
    [COMPLETION] = {"completion_time_us", "us",
                    "from the end of the last thread's compute to the receiver's acknowledgement",
                    .title = "completion time"},
    [EARLY] = {"early_bird_fraction", "ratio",
               "bytes seen at the receiver before the last ready call", .higher_is_better = true,
               .main = true, .title = "share of early bytes", .gate = MB_GATE_NEVER,
               .plotted = true},
    [ITEMS] = {"items_searched", "items",
               "posted-queue entries that the receiver examined for one buffer",
               .needs_probe = MB_PROBE_DEPTH, .main = true, .title = "entries examined"},
    [MATCHES] = {"matches", "count", "messages that the receiver matched for one buffer",
                 .needs_probe = MB_PROBE_DEPTH, .title = "messages matched"},
    [TRANSFERS] = {"transfers", "count", "finepoints: puts or sends of data for one buffer",
                   .title = "data transfers"},
    [GAIN] = {"gain_over_single", "ratio", "a single send's completion time over this mode's",
              .higher_is_better = true, .title = "gain over a single send", .gate = MB_GATE_NEVER},
    [PREDICTED_GAIN] = {"predicted_gain", "ratio", "that gain in an ideal pipeline",
                        .higher_is_better = true, .simulated = true,
                        .title = "gain of an ideal pipeline", .gate = MB_GATE_NEVER},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    mb_partitioned_config_t *config = c->config;
    config->partitions = config->partitions == 0 ? config->threads : config->partitions;
    if (config->partitions < config->threads || config->size % config->partitions != 0) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "%" PRIu64 " partitions must divide the size, %" PRIu64
                       ", and be at least as many as the %" PRIu64 " threads",
                       config->partitions, config->size, config->threads);
    }
    if (config->mode == MB_MODE_NATIVE && !MB_HAS_NATIVE) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "--mode native: " MB_WHY_NO_NATIVE);
    }
    json_object_set_new(c->facts, "ranks", json_integer(2));
    json_object_set_new(c->facts, "sender_threads", json_integer((json_int_t)config->threads));
    json_object_set_new(c->facts, "partition_bytes",
                        json_integer((json_int_t)(config->size / config->partitions)));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_partitioned_config_t *config = c->config;
    needs->threads = c->rank == MB_SENDER ? config->threads : 1;
    needs->bytes = config->size + config->partitions * BYTES_FOR_EACH_PARTITION;
    needs->largest_tag = config->mode == MB_MODE_MULTI ? config->partitions - 1 : 0;
}

static bool decide_to_sleep(mb_case_t *c) {
    const mb_partitioned_config_t *config = c->config;
    const char *placement = json_string_value(json_object_get(c->observed, "placement"));
    int cpus = omp_get_num_places() > 0 ? omp_get_num_places() : omp_get_num_procs();
    int crowded = c->rank == MB_SENDER && strcmp(placement, "spread") != 0 &&
                  config->threads > (uint64_t)cpus;
    MPI_Allreduce(MPI_IN_PLACE, &crowded, 1, MPI_INT, MPI_LOR, mb_control_comm());
    if (crowded && config->compute == MB_COMPUTE_SPIN) {
        json_object_set_new(c->params, "compute", json_string("sleep"));
        mb_case_warn(c, "the threads outnumber their CPUs, so they sleep through the compute time");
    }
    return crowded || config->compute == MB_COMPUTE_SLEEP;
}

static mb_status_t setup(mb_case_t *c) {
    const mb_partitioned_config_t *config = c->config;
    bool sleeps = decide_to_sleep(c);
    if (config->mode == MB_MODE_FINEPOINTS) {
        MB_TRY(mb_set_up_finepoints(c, config->transport));
    }
    mb_rounds_t *state = c->state = calloc(1, sizeof *state);
    if (state != NULL) {
        state->end = (mb_link_end_t){
            .config = config,
            .comm = mb_case_comms(c)[0],
            .sends = c->rank == MB_SENDER,
            .buffer = aligned_alloc(PAGE, (config->size + PAGE - 1) / PAGE * PAGE),
            .partitions = (int)config->partitions,
            .share = (int)(config->size / config->partitions),
            .requests = calloc(config->partitions, sizeof(MPI_Request)),
        };
        state->sleeps = sleeps;
        state->arrivals = calloc(config->partitions, sizeof(double));
        state->delays = calloc(config->threads, sizeof(double));
    }
    bool allocated =
        state && state->end.buffer && state->end.requests && state->arrivals && state->delays;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

/* The first one opens the link, which setup cannot do until every rank is known to have succeeded.
 */
static void prepare(mb_case_t *c) {
    mb_rounds_t *state = c->state;
    if (state->mode == NULL) {
        state->mode = &mb_modes[state->end.config->mode];
        if (state->mode->open != NULL) {
            state->mode->open(&state->end);
        }
    }
    mb_draw_delays(c->config, c->seed, c->round, state->delays);
}

static FP_Statistics read_senders_statistics(const mb_rounds_t *state) {
    FP_Statistics statistics = {FP_TRANSPORT_UNDECIDED, 0};
    if (state->end.config->mode == MB_MODE_FINEPOINTS) {
        FP_Get_statistics(state->end.requests[0], &statistics);
        MPI_Bcast(&statistics.transfers, 1, MPI_LONG_LONG, MB_SENDER, mb_control_comm());
    }
    return statistics;
}

static double sample_timed_round(mb_case_t *c, mb_rounds_t *state) {
    const mb_partitioned_config_t *config = c->config;
    mb_match_counts_t counts;
    long long earlier_transfers = read_senders_statistics(state).transfers;
    mb_case_begin_count(c);
    double seconds = mb_time_round(c, state->mode, &state->end);
    mb_case_end_count(c, &counts);

    const mb_search_counts_t *hit = &counts.searches[MB_POSTED_HIT];
    const mb_search_counts_t *miss = &counts.searches[MB_POSTED_MISS];
    mb_case_sample(c, BANDWIDTH, (double)config->size / 1e6 / seconds);
    mb_case_sample(c, COMPLETION, 1e6 * seconds);
    mb_case_sample(c, ITEMS, (double)(hit->items + miss->items));
    mb_case_sample(c, MATCHES,
                   (double)(mb_histogram_total(&hit->depth_histogram) +
                            mb_histogram_total(&miss->depth_histogram) + counts.in_hardware));
    FP_Statistics statistics = read_senders_statistics(state);
    if (config->mode == MB_MODE_FINEPOINTS) {
        mb_case_sample(c, TRANSFERS, (double)(statistics.transfers - earlier_transfers));
        json_object_set_new(
            c->observed, "transport",
            json_string(statistics.transport == FP_TRANSPORT_RMA ? "rma" : "sends"));
    }
    return seconds;
}

static void sample_gains(mb_case_t *c, mb_rounds_t *state, double seconds) {
    mb_link_end_t plain = state->end;
    plain.requests = &(MPI_Request){MPI_REQUEST_NULL};
    double single = mb_time_round(c, &mb_modes[MB_MODE_SINGLE], &plain);
    mb_case_sample(c, GAIN, single / seconds);
    mb_case_sample(c, PREDICTED_GAIN,
                   single / mb_predict_completion(c->config, state->delays, single));
}

static void trial(mb_case_t *c) {
    mb_rounds_t *state = c->state;
    double seconds = sample_timed_round(c, state);
    mb_case_sample(c, EARLY, mb_watch_round(c));
    int mode = state->end.config->mode;
    if (mode == MB_MODE_MULTI || mode == MB_MODE_FINEPOINTS || mode == MB_MODE_NATIVE) {
        sample_gains(c, state, seconds);
    }
}

static mb_status_t verify(mb_case_t *c) {
    return ((const mb_rounds_t *)c->state)->data_status;
}

static mb_status_t finish(mb_case_t *c) {
    const mb_partitioned_config_t *config = c->config;
    const char *transport = json_string_value(json_object_get(c->observed, "transport"));
    if (transport != NULL && strcmp(transport, "sends") == 0 &&
        strcmp(mb_transport_names[config->transport], "rma") == 0) {
        mb_case_warn(c, "the window had no room, so finepoints used aggregated sends");
    }
    for (int metric = ITEMS; config->mode == MB_MODE_NATIVE && metric <= MATCHES; metric++) {
        mb_case_set_unavailable(c, metric, MB_WHY_NATIVE_IS_UNSEEN);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    mb_rounds_t *state = c->state;
    if (state != NULL) {
        if (state->mode != NULL && state->mode->is_persistent) {
            MPI_Request_free(&state->end.requests[0]);
        }
        free(state->end.buffer);
        free(state->end.requests);
        free(state->arrivals);
        free(state->delays);
        free(state);
    }
}

const mb_benchmark_t mb_partitioned_timing = {
    .name = "partitioned",
    .title = "partitioned send",
    .summary = "Whether it pays for threads that finish early to send early.",
    .ranks = "2",
    .threaded = true,
    .trials = "20",
    .warmup = "2",
    .options = options,
    .config_size = sizeof(mb_partitioned_config_t),
    .metrics = metrics,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .finish = finish,
    .teardown = teardown,
};
