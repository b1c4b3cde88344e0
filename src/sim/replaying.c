/* match_sim --trace: one rank's recorded events through each engine. */
#include <string.h>

#include "sim/match_sim.h"
#include "trace/replay.h"

enum { TIME = MB_OUTCOME_COUNT, ITEMS, TOTAL_TIME, MAX_DEPTH, SEARCHES };

typedef struct {
    const char *trace;
    int engine;
    uint64_t bins;
} config_t;

/* Every case replays the same file, so it is decoded once. */
static mb_trace_t trace;
static bool is_loaded;

static const mb_option_t options[] = {
    {"trace", MB_OPT_TEXT, offsetof(config_t, trace), .param = "trace",
     .help = "one rank's file from matchbench profile --trace"},
    {"engine", MB_OPT_CHOICE, offsetof(config_t, engine), MB_SIM_ALL_ENGINES, .param = "engine",
     .traits = {.treatment = true, .alongside = true}, .choices = mb_sim_engine_names,
     .help = "matching engine"},
    {"bins", MB_OPT_COUNT, offsetof(config_t, bins), "1021", .param = "bins",
     .traits = {.treatment = true}, .min = 1, .max = MB_MATCH_MAX_BINS,
     .help = "buckets of the bins engine"},
    {0},
};

#define ITEMS_OF(name, searches, help)                                                             \
    {                                                                                              \
        name "_items", "items", "all entries examined by " help,                                   \
            .simulated = true, .title = "entries examined in " searches                            \
    }

static const mb_metric_t metrics[] = {
    [MB_POSTED_HIT] = ITEMS_OF("posted_hit", "posted hits", "arrivals that found their receive"),
    [MB_POSTED_MISS] = ITEMS_OF("posted_miss", "posted misses", "arrivals that found none"),
    [MB_UNEXPECTED_HIT] =
        ITEMS_OF("unexpected_hit", "unexpected hits", "receives and probes that found a message"),
    [MB_UNEXPECTED_MISS] =
        ITEMS_OF("unexpected_miss", "unexpected misses", "receives and probes that found none"),
    [TIME] = {"time_per_match_ns", "ns", "the replay's time for each match, outside MPI",
              .main = true, .title = "time per match"},
    [ITEMS] = {"items_searched", "items", "entries of both queues examined for each match",
               .main = true, .simulated = true, .title = "entries examined"},
    [TOTAL_TIME] = {"replay_time_s", "s", "all searches and queueing, outside MPI",
                    .title = "replay time"},
    [MAX_DEPTH] = {"max_depth", "items", "the deepest search", .simulated = true,
                   .title = "deepest search"},
    [SEARCHES] = {"searches", "count", "in the trace", .simulated = true, .title = "searches"},
    {0},
};

/* A trace that even a correct engine cannot follow is bad input, and no engine's failure. */
static mb_status_t load(const char *path, mb_error_t *error) {
    mb_replay_t replay;
    MB_TRY(mb_trace_load(path, &trace, error));
    mb_status_t status = mb_replay_run(&trace, mb_match_find_engine("four"), MB_MATCH_DEFAULT_BINS,
                                       &mb_progress_made, &replay, error);
    if (status == MB_FAILED) {
        return MB_FAIL(error, MB_BAD_INPUT, "it is damaged: %s", error->message);
    }
    return status;
}

static mb_status_t validate(mb_case_t *c) {
    static const char *const states[] = MB_TRACE_STATE_NAMES;
    const config_t *config = c->config;
    const char *engine = mb_sim_engine_names[config->engine];
    if (config->trace == NULL || mb_match_find_engine(engine) == NULL) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "a replay needs --trace FILE, and cannot use uthash");
    }
    mb_status_t status = is_loaded ? MB_OK : load(config->trace, &c->error);
    if (status != MB_OK) {
        return MB_FAIL(&c->error, status, "--trace %s: %s", config->trace, c->error.message);
    }
    is_loaded = true;
    if (strcmp(engine, "bins") != 0) {
        json_object_set_new(c->params, "bins", json_null());
    }
    json_object_set_new(c->facts, "rank", json_integer(trace.rank));
    json_object_set_new(c->facts, "events", json_integer((json_int_t)trace.event_count));
    json_object_set_new(c->facts, "trace_state", json_string(states[trace.state]));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    (void)c;
    needs->bytes = trace.event_count * sizeof(void *);
}

static mb_status_t setup(mb_case_t *c) {
    if (trace.state != MB_TRACE_COMPLETE) {
        mb_case_warn(c, "the trace is marked %s, so this is only the start of the run",
                     json_string_value(json_object_get(c->facts, "trace_state")));
    }
    return MB_OK;
}

static mb_status_t last_status;

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    mb_replay_t replay;
    last_status = mb_replay_run(&trace, mb_match_find_engine(mb_sim_engine_names[config->engine]),
                                (uint32_t)config->bins, &mb_progress_made, &replay, &c->error);
    double items = 0, searches = 0;
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        mb_case_sample(c, outcome, (double)replay.items[outcome]);
        items += (double)replay.items[outcome];
        searches += (double)replay.searches[outcome];
    }
    if (replay.matches == 0) {
        mb_case_set_unavailable(c, TIME, "the trace holds no match");
        mb_case_set_unavailable(c, ITEMS, "the trace holds no match");
    }
    mb_case_sample(c, TIME, 1e9 * replay.seconds / (double)replay.matches);
    mb_case_sample(c, ITEMS, items / (double)replay.matches);
    mb_case_sample(c, TOTAL_TIME, replay.seconds);
    mb_case_sample(c, MAX_DEPTH, replay.max_depth);
    mb_case_sample(c, SEARCHES, searches);
}

static mb_status_t verify(mb_case_t *c) {
    (void)c;
    return last_status;
}

static void teardown(mb_case_t *c) {
    (void)c;
}

const mb_benchmark_t mb_sim_replay = {
    .name = "match_sim",
    .summary = "Replays one rank's recorded matching through the engines.",
    .ranks = "none",
    .without_mpi = true,
    .trials = "3",
    .warmup = "0",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};
