/* Times the matching engines on made-up traffic, without MPI. */
#include "sim/match_sim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sim/simulation.h"

enum { FOUR_PATH, BURST, SHUFFLE, REVERSE, HALO };
enum { MAX_ENGINES = 32, MAX_MESSAGES = 100000000, MAX_COMMS = 1000000, BYTES_FOR_EACH_KEY = 512 };

typedef struct {
    int pattern;
    uint64_t messages, stride, comms, tags, sources, bins;
    int points;
    mb_shape_t shape;
    int engine;
    const char *trace;
    mb_stencil_t stencil;
} config_t;

typedef struct {
    mb_workload_t workload;
    mb_simulation_t simulation;
    mb_stencil_plan_t plan;
} state_t;

static const char *const pattern_names[] = {"four-path", "burst", "shuffle",
                                            "reverse",   "halo",  NULL};
static const char *const stencil_names[] = {"5", "7", "9", "27", NULL};
const char *mb_sim_engine_names[MAX_ENGINES + 2];

#ifdef MB_HAVE_UTHASH
#define DEFAULT_ENGINES MB_SIM_WITHOUT_FIRST_COMMA(MB_SIM_COMMAS_AND_ENGINES ",uthash")
#define UTHASH (&mb_sim_uthash)
#else
#define DEFAULT_ENGINES MB_SIM_ALL_ENGINES
#define UTHASH NULL
#endif

#define FIELD(field, name) .offset = offsetof(config_t, field), .param = (name)

static const mb_option_t options[] = {
    {"pattern", MB_OPT_CHOICE, FIELD(pattern, "pattern"), .fallback = "four-path",
     .choices = pattern_names, .help = "random keys; tags in, out of or against order; or a halo"},
    {"messages", MB_OPT_COUNT, FIELD(messages, "messages"), .traits = {.axis = true},
     .fallback = "10000", .min = 1, .max = MAX_MESSAGES,
     .help = "entries that each queue holds (not for halo)"},
    {"communicators", MB_OPT_COUNT, FIELD(comms, "communicators"), .fallback = "100", .min = 1,
     .max = MAX_COMMS, .help = "four-path: communicators to draw from"},
    {"tags", MB_OPT_COUNT, FIELD(tags, "tags"), .fallback = "100", .min = 1, .max = INT32_MAX,
     .help = "four-path: tags to draw from"},
    {"sources", MB_OPT_COUNT, FIELD(sources, "sources"), .fallback = "500", .min = 1,
     .max = INT32_MAX, .help = "four-path: sources to draw from"},
    {"stride", MB_OPT_COUNT, FIELD(stride, "stride"), .fallback = "1", .min = 1, .max = INT32_MAX,
     .help = "burst, shuffle and reverse: the distance between tags"},
    {"stencil", MB_OPT_CHOICE, FIELD(points, "stencil"), .fallback = "27", .choices = stencil_names,
     .help = "halo: stencil points"},
    {"threads", MB_OPT_SHAPE, FIELD(shape, "threads"), .fallback = "4x4x4",
     .help = "halo: thread decomposition"},
    {"engine", MB_OPT_CHOICE, FIELD(engine, "engine"),
     .traits = {.treatment = true, .alongside = true}, .fallback = DEFAULT_ENGINES,
     .choices = mb_sim_engine_names, .help = "matching engine, or the uthash baseline"},
    {"bins", MB_OPT_COUNT, FIELD(bins, "bins"), .traits = {.treatment = true}, .fallback = "1021",
     .min = 1, .max = MB_MATCH_MAX_BINS, .help = "buckets of the bins engine"},
    {"trace", MB_OPT_TEXT, offsetof(config_t, trace),
     .help = "replay this trace of a real program instead; add --help for its options"},
    {0},
};

static const mb_metric_t metrics[] = {
    [MB_POSTED_HIT] = {"posted_hit_ns", "ns", "an arrival that takes its receive",
                       .title = "time of a posted hit"},
    [MB_POSTED_MISS] = {"posted_miss_ns", "ns", "an arrival that is queued as unexpected",
                        .title = "time of a posted miss"},
    [MB_UNEXPECTED_HIT] = {"unexpected_hit_ns", "ns", "a receive that takes its message",
                           .title = "time of an unexpected hit"},
    [MB_UNEXPECTED_MISS] = {"unexpected_miss_ns", "ns", "a receive that is queued",
                            .title = "time of an unexpected miss"},
    [MB_SIM_TIME] = {"time_per_match_ns", "ns",
                     "queueing and then taking one entry, in either queue", .main = true,
                     .title = "time per match"},
    [MB_SIM_ITEMS] = {"items_searched", "items", "entries examined for each match", .main = true,
                      .simulated = true, .title = "entries examined"},
    [MB_SIM_BYTES] = {"bytes_per_entry", "B", "heap held, for each entry of the two full queues",
                      .title = "memory per entry"},
    {0},
};

static const mb_match_engine_t *find_engine(const config_t *config) {
    const mb_match_engine_t *engine = mb_match_find_engine(mb_sim_engine_names[config->engine]);
    return engine != NULL ? engine : UTHASH;
}

static void drop_unused_params(mb_case_t *c) {
    const config_t *config = c->config;
    bool random = config->pattern == FOUR_PATH, halo = config->pattern == HALO;
    const struct {
        const char *name;
        bool used;
    } params[] = {
        {"messages", !halo}, {"communicators", random},
        {"tags", random},    {"sources", random},
        {"stencil", halo},   {"stride", !random && !halo},
        {"threads", halo},   {"bins", strcmp(mb_sim_engine_names[config->engine], "bins") == 0}};
    for (size_t i = 0; i < sizeof params / sizeof *params; i++) {
        if (!params[i].used) {
            json_object_set_new(c->params, params[i].name, json_null());
        }
    }
}

static mb_status_t validate(mb_case_t *c) {
    config_t *config = c->config;
    drop_unused_params(c);
    if (find_engine(config) == NULL) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "this build has no uthash; install uthash.h");
    }
    config->comms = config->pattern == FOUR_PATH ? config->comms : 1;
    if (config->pattern == HALO) {
        int points = (int)strtol(stencil_names[config->points], NULL, 10);
        MB_TRY(mb_stencil_init(&config->stencil, points, &config->shape, &c->error));
        config->messages = mb_stencil_count(&config->stencil).messages;
    } else if (config->pattern != FOUR_PATH &&
               (config->messages - 1) * config->stride > INT32_MAX) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "%" PRIu64 " tags with a stride of %" PRIu64 " pass the largest tag, %d",
                       config->messages, config->stride, INT32_MAX);
    }
    json_object_set_new(c->facts, "messages", json_integer((json_int_t)config->messages));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    bool has_bins = strcmp(mb_sim_engine_names[config->engine], "bins") == 0;
    uint64_t for_each_comm =
        16384 + (has_bins ? MB_QUEUE_COUNT * sizeof(mb_link_t) * config->bins : 0);
    needs->bytes = config->messages * BYTES_FOR_EACH_KEY + config->comms * for_each_comm;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state = calloc(1, sizeof *state);
    if (state != NULL && config->pattern == HALO) {
        MB_TRY(mb_stencil_plan(&config->stencil, &state->plan, &c->error));
    }
    if (state == NULL || !mb_workload_init(&state->workload, (uint32_t)config->messages) ||
        !mb_simulation_init(&state->simulation, find_engine(config), (uint32_t)config->comms,
                            (uint32_t)config->bins, (uint32_t)config->messages)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    return MB_OK;
}

static void prepare(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    mb_random_t random = mb_random_start(c->seed, c->round);
    if (config->pattern == FOUR_PATH) {
        mb_workload_fill_random(&state->workload, (uint32_t)config->comms,
                                (uint32_t)config->sources, (uint32_t)config->tags, &random);
    } else if (config->pattern == HALO) {
        mb_workload_fill_halo(&state->workload, &state->plan, &random);
    } else {
        mb_permutation_t order = config->pattern == BURST     ? MB_ORDER_FORWARD
                                 : config->pattern == REVERSE ? MB_ORDER_REVERSE
                                                              : MB_ORDER_SHUFFLE;
        mb_workload_fill_strided(&state->workload, (uint32_t)config->stride, order, &random);
    }
}

static void trial(mb_case_t *c) {
    state_t *state = c->state;
    mb_simulation_t *simulation = &state->simulation;
    mb_simulation_run(simulation, &state->workload);

    double count = state->workload.count, seconds = 0, items = 0;
    for (int path = 0; path < MB_OUTCOME_COUNT; path++) {
        mb_case_sample(c, path, 1e9 * simulation->seconds[path] / count);
        seconds += simulation->seconds[path];
        items += (double)simulation->items[path];
    }
    mb_case_sample(c, MB_SIM_TIME, 1e9 * seconds / (2 * count));
    if (simulation->engine == UTHASH) {
        mb_case_set_unavailable(c, MB_SIM_ITEMS, "uthash does not count its comparisons");
        mb_case_set_unavailable(c, MB_SIM_BYTES, "uthash does not count its memory");
    } else {
        mb_case_sample(c, MB_SIM_ITEMS, items / (2 * count));
        mb_case_sample(c, MB_SIM_BYTES,
                       (double)mb_simulation_count_bytes(simulation) / (2 * count));
    }
}

static mb_status_t verify(mb_case_t *c) {
    const state_t *state = c->state;
    return mb_simulation_verify(&state->simulation, &state->workload, &c->error);
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        mb_simulation_release(&state->simulation);
        mb_workload_release(&state->workload);
        mb_stencil_release_plan(&state->plan);
        free(state);
    }
}

static const mb_benchmark_t match_sim = {
    .name = "match_sim",
    .summary = "Times the matching engines on simulated traffic, along the four paths of matching.",
    .ranks = "none",
    .without_mpi = true,
    .trials = "10",
    .warmup = "2",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .reporter = &mb_sim_reporter,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    int count = 0;
    for (; count < MAX_ENGINES && mb_match_engines[count] != NULL; count++) {
        mb_sim_engine_names[count] = mb_match_engines[count]->name;
    }
    mb_sim_engine_names[count] = "uthash";
    return mb_run_either(&match_sim, "trace", &mb_sim_replay, argc, argv);
}
