/*
 * The finepoints paper's benchmark. A trial is two rounds: one is timed while the receiver only
 * waits, and in the other the receiver watches partitions arrive, which would disturb the timing.
 */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "matchbench/payload.h"
#include "partitioned.h"

enum { BANDWIDTH, COMPLETION, EARLY, ITEMS, MATCHES, TRANSFERS };
enum {
    MAX_PARTITIONS = 1 << 20,
    CLOCK_EXCHANGES = 20,
    PAGE = 4096,
    BYTES_FOR_EACH_PARTITION = 2048
};

/* A sleep ends late, so the thread that ends last spins for this long. */
#define WAKING_SECONDS 3e-4

typedef struct {
    mb_link_end_t end;
    const mb_mode_t *mode;
    bool sleeps;
    uint64_t rounds;
    double *arrivals; /* on the receiver's clock; NAN until then */
    mb_status_t data_status;
} state_t;

static const char *const mode_names[] = {"single", "multi", "finepoints", "ipsend", "native", NULL};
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
    {"noise", MB_OPT_REAL, FIELD(noise), .traits = {.axis = true}, .fallback = "4", .max = 1000,
     .help = "percentage of the compute time by which one thread is late"},
    {"compute", MB_OPT_CHOICE, FIELD(compute), .fallback = "spin", .choices = compute_names,
     .help = "threads that outnumber their CPUs always sleep"},
    {"aggregate", MB_OPT_SIZE, FIELD(aggregate), .traits = {.alongside = true}, .fallback = "0",
     .max = INT_MAX, .help = "finepoints: bytes to gather before a transfer"},
    {"aggregate-timeout-us", MB_OPT_COUNT, FIELD(aggregate_timeout_us), .fallback = "0",
     .max = INT_MAX, .help = "finepoints: how long ready bytes may wait for more; 0 for no limit"},
    {"transport", MB_OPT_CHOICE, FIELD(transport), .fallback = "auto",
     .choices = mb_transport_names,
     .help = "finepoints: auto uses RMA where a trial put arrives early"},
    {"mode", MB_OPT_CHOICE, FIELD(mode), .traits = {.alongside = true},
     .fallback = "single,multi,finepoints", .choices = mode_names,
     .help = "one send, one for each partition, the library's two forms, or MPI-4's own calls"},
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
               "posted-queue entries that the receiver examined in a round",
               .needs_probe = MB_PROBE_DEPTH, .main = true, .title = "entries examined"},
    [MATCHES] = {"matches", "count", "messages that the receiver matched in a round",
                 .needs_probe = MB_PROBE_DEPTH, .title = "messages matched"},
    [TRANSFERS] = {"transfers", "count", "finepoints: puts or sends of data in a round",
                   .title = "data transfers"},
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
    state_t *state = c->state = calloc(1, sizeof *state);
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
    }
    bool allocated = state && state->end.buffer && state->end.requests && state->arrivals;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

/* The first one opens the link, which setup cannot do until every rank is known to have succeeded.
 */
static void prepare(mb_case_t *c) {
    state_t *state = c->state;
    if (state->mode == NULL) {
        state->mode = &mb_modes[state->end.config->mode];
        if (state->mode->open != NULL) {
            state->mode->open(&state->end);
        }
    }
}

static void compute_until(double deadline, double spinning_seconds) {
    double left = deadline - MPI_Wtime() - spinning_seconds;
    if (left > 0) {
        nanosleep(&(struct timespec){(time_t)left, (long)(1e9 * fmod(left, 1))}, NULL);
    }
    while (MPI_Wtime() < deadline) {
    }
}

typedef struct {
    /* When it was due, not when a thread next got a CPU: a late start must not hide a transfer. */
    double compute_ended;
    double last_ready_call;
    double acknowledged;
} moments_t;

static moments_t compute_and_send(state_t *state) {
    const mb_partitioned_config_t *config = state->end.config;
    const double compute = config->compute_ms / 1e3, delay = compute * config->noise / 100;
    double started = 0, last_call = 0;
#pragma omp parallel num_threads((int)config->threads) reduction(max : last_call)
    {
#pragma omp barrier
#pragma omp single
        started = MPI_Wtime();
        uint64_t thread = (uint64_t)omp_get_thread_num();
        int first = (int)(config->partitions * thread / config->threads);
        int last = (int)(config->partitions * (thread + 1) / config->threads) - 1;
        double spinning = !state->sleeps ? INFINITY : thread == 0 ? WAKING_SECONDS : 0;
        compute_until(started + compute + (thread == 0 ? delay : 0), spinning);
        for (int partition = first; partition <= last; partition++) {
            last_call = partition == last ? MPI_Wtime() : last_call;
            if (state->mode->mark_ready != NULL) {
                state->mode->mark_ready(&state->end, partition);
            }
        }
    }
    state->mode->end_round(&state->end);
    MPI_Recv(NULL, 0, MPI_CHAR, MB_RECEIVER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
    return (moments_t){started + compute + delay, last_call, MPI_Wtime()};
}

static void watch_arrivals(state_t *state) {
    for (int partition = 0; partition < state->end.partitions; partition++) {
        state->arrivals[partition] = NAN;
    }
    for (int missing = state->end.partitions; missing > 0;) {
        for (int partition = 0; partition < state->end.partitions; partition++) {
            if (isnan(state->arrivals[partition]) &&
                state->mode->has_arrived(&state->end, partition)) {
                state->arrivals[partition] = MPI_Wtime();
                missing--;
            }
        }
    }
}

/* Returns the sender's moments on both ranks. */
static moments_t run_round(mb_case_t *c, state_t *state, bool watches) {
    mb_link_end_t *end = &state->end;
    moments_t moments = {0, 0, 0};
    uint64_t key = mb_payload_key(state->rounds++, MB_SENDER, 0);
    (end->sends ? mb_payload_fill : mb_payload_poison)(end->buffer, end->config->size, key);
    state->mode->begin_round(end);
    MPI_Barrier(mb_control_comm());
    if (end->sends) {
        moments = compute_and_send(state);
    } else {
        if (watches) {
            watch_arrivals(state);
        }
        state->mode->end_round(end);
        MPI_Send(NULL, 0, MPI_CHAR, MB_SENDER, 0, mb_control_comm());
    }
    MPI_Bcast(&moments, 3, MPI_DOUBLE, MB_SENDER, mb_control_comm());
    size_t size = end->config->size;
    size_t damage = end->sends ? size : mb_payload_find_damage(end->buffer, size, key);
    if (damage < size && state->data_status == MB_OK) {
        state->data_status =
            MB_FAIL(&c->error, MB_FAILED, "wrong data at byte %zu, in partition %zu", damage,
                    damage / (size_t)end->share);
    }
    mb_note_progress();
    return moments;
}

/* The sender's clock less the receiver's, from the quickest of several exchanges. */
static double measure_clock_offset(bool sends) {
    double quickest = INFINITY, offset = 0;
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        double theirs = 0, asked = MPI_Wtime();
        if (sends) {
            MPI_Recv(NULL, 0, MPI_CHAR, MB_RECEIVER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
            MPI_Send(&(double){MPI_Wtime()}, 1, MPI_DOUBLE, MB_RECEIVER, 0, mb_control_comm());
            continue;
        }
        MPI_Sendrecv(NULL, 0, MPI_CHAR, MB_SENDER, 0, &theirs, 1, MPI_DOUBLE, MB_SENDER, 0,
                     mb_control_comm(), MPI_STATUS_IGNORE);
        double round_trip = MPI_Wtime() - asked;
        if (round_trip < quickest) {
            quickest = round_trip;
            offset = theirs - (asked + round_trip / 2);
        }
    }
    return offset;
}

static FP_Statistics read_senders_statistics(const state_t *state) {
    FP_Statistics statistics = {FP_TRANSPORT_UNDECIDED, 0};
    if (state->end.config->mode == MB_MODE_FINEPOINTS) {
        FP_Get_statistics(state->end.requests[0], &statistics);
        MPI_Bcast(&statistics.transfers, 1, MPI_LONG_LONG, MB_SENDER, mb_control_comm());
    }
    return statistics;
}

static void sample_timed_round(mb_case_t *c, state_t *state) {
    const mb_partitioned_config_t *config = c->config;
    mb_match_counts_t counts;
    long long earlier_transfers = read_senders_statistics(state).transfers;
    mb_case_begin_count(c);
    moments_t moments = run_round(c, state, false);
    mb_case_end_count(c, &counts);

    double seconds = moments.acknowledged - moments.compute_ended;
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
}

static void trial(mb_case_t *c) {
    state_t *state = c->state;
    sample_timed_round(c, state);
    double offset = measure_clock_offset(state->end.sends);
    double last_call = run_round(c, state, true).last_ready_call - offset;
    int early = 0;
    for (int partition = 0; partition < state->end.partitions; partition++) {
        early += state->arrivals[partition] < last_call;
    }
    mb_case_sample(c, EARLY, (double)early / state->end.partitions);
}

static mb_status_t verify(mb_case_t *c) {
    return ((const state_t *)c->state)->data_status;
}

static mb_status_t finish(mb_case_t *c) {
    const mb_partitioned_config_t *config = c->config;
    const char *transport = json_string_value(json_object_get(c->observed, "transport"));
    if (transport != NULL && strcmp(transport, "sends") == 0 &&
        strcmp(mb_transport_names[config->transport], "sends") != 0) {
        mb_case_warn(c, "RMA gives no early transfer here, so finepoints used aggregated sends");
    }
    for (int metric = ITEMS; config->mode == MB_MODE_NATIVE && metric <= MATCHES; metric++) {
        mb_case_set_unavailable(c, metric,
                                "the library matches partitions on its own communicators");
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        if (state->mode != NULL && state->mode->is_persistent) {
            MPI_Request_free(&state->end.requests[0]);
        }
        free(state->end.buffer);
        free(state->end.requests);
        free(state->arrivals);
        free(state);
    }
}

const mb_benchmark_t mb_partitioned_timing = {
    .name = "partitioned",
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
