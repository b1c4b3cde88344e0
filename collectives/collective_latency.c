/* The latency of collectives, timed as OSU times them: each call alone, after a barrier. */
#include <limits.h>
#include <stdlib.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/job.h"
#include "operations.h"
#include "osu/flags.h"
#include "osu/rows.h"

enum { AVERAGE, LEAST, MOST };

typedef struct {
    int op;
    bool validation;
    uint64_t size, iterations;
    const char *skip;
    mb_osu_counts_t counts; /* from validate */
} config_t;

typedef struct {
    collective_t collective;
    mb_status_t findings; /* of the checks so far */
} state_t;

#define FIELD(name) .offset = offsetof(config_t, name)

static const mb_option_t options[] = {
    {"op", MB_OPT_CHOICE, FIELD(op), "barrier,bcast,allreduce,alltoall", .param = "op",
     .traits = {.alongside = true}, .choices = operation_names, .help = "the collective"},
    {"validation", MB_OPT_FLAG, FIELD(validation), .param = "validation", .letter = 'c',
     .traits = {.treatment = true}, .help = "check every iteration, and not only the last"},
    {"iterations", MB_OPT_COUNT, FIELD(iterations), .letter = 'i', .min = 1,
     .max = MB_OSU_MAX_ITERATIONS, .help = "timed calls in each trial (default: OSU's)"},
    {"skip", MB_OPT_TEXT, FIELD(skip), .letter = 'x',
     .help = "calls to make before each trial's timing (default: OSU's)"},
    {"size", MB_OPT_SIZE, FIELD(size), "1:1M", .param = "size", .min = 1, .max = INT_MAX,
     .traits = {.axis = true}, .help = "bytes; of an all-to-all or allgather, in each block"},
    {"message-size", MB_OPT_SIZE, .is_alias = true, .letter = 'm', .min = 1, .max = INT_MAX,
     .parse = mb_osu_parse_sizes, .help = "sizes as OSU takes them: MAX, MIN:MAX or MIN:"},
    {0},
};

static const mb_metric_t metrics[] = {
    [AVERAGE] = {"latency_us", "us", "the mean call, over all ranks", .main = true,
                 .title = "latency"},
    [LEAST] = {"min_latency_us", "us", "that of the fastest rank", .title = "least latency"},
    [MOST] = {"max_latency_us", "us", "that of the slowest rank", .title = "most latency"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    static const mb_osu_counts_t defaults[] = {{1000, 100}, {100, 10}};
    config_t *config = c->config;
    if (c->ranks == 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "needs at least 2 ranks, but has 1");
    }
    if (!operation_moves_data(config->op)) {
        config->size = 0;
        json_object_set_new(c->params, "size", json_null());
    }
    MB_TRY(mb_osu_choose_counts(defaults[config->size > MB_OSU_LARGE_MESSAGE], config->iterations,
                                config->skip, &config->counts, &c->error));
    json_object_set_new(c->facts, "iterations", json_integer((json_int_t)config->counts.timed));
    json_object_set_new(c->facts, "skipped", json_integer((json_int_t)config->counts.skipped));
    mb_case_name_ranks(c);
    return MB_OK;
}

static collective_t describe_collective(const mb_case_t *c) {
    const config_t *config = c->config;
    return (collective_t){
        .operation = config->op, .size = config->size, .rank = c->rank, .ranks = c->ranks};
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    collective_t collective = describe_collective(c);
    needs->bytes = collective_count_bytes(&collective);
    needs->largest_tag = COLLECTIVE_LARGEST_TAG;
}

static mb_status_t setup(mb_case_t *c) {
    /* Opening is collective, so every rank must get that far. */
    state_t *state = c->state = malloc(sizeof *state);
    if (state == NULL) {
        mb_abandon(MB_UNSUPPORTED, "out of memory");
    }
    *state = (state_t){describe_collective(c), MB_OK};
    return collective_open(&state->collective, mb_case_comms(c)[0], &c->error);
}

static void fill_buffers(mb_case_t *c) {
    state_t *state = c->state;
    collective_fill(&state->collective);
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    bool moves_data = operation_moves_data(config->op);
    uint64_t calls = config->counts.skipped + config->counts.timed;
    double seconds = 0;
    for (uint64_t call = 0; call < calls; call++) {
        if (config->validation) {
            fill_buffers(c);
        }
        if (moves_data || config->validation || call == 0) {
            MPI_Barrier(mb_control_comm());
        }
        double started = MPI_Wtime();
        collective_call(&state->collective);
        seconds += call < config->counts.skipped ? 0 : MPI_Wtime() - started;
        if ((config->validation || call + 1 == calls) &&
            collective_check(&state->collective, &c->error) != MB_OK) {
            state->findings = MB_FAILED;
        }
        mb_note_progress();
    }
    const MPI_Op operations[] = {[AVERAGE] = MPI_SUM, [LEAST] = MPI_MIN, [MOST] = MPI_MAX};
    for (int metric = AVERAGE; metric <= MOST; metric++) {
        double latency = 1e6 * seconds / (double)config->counts.timed;
        MPI_Allreduce(MPI_IN_PLACE, &latency, 1, MPI_DOUBLE, operations[metric], mb_control_comm());
        mb_case_sample(c, metric, metric == AVERAGE ? latency / c->ranks : latency);
    }
}

static mb_status_t verify(mb_case_t *c) {
    const state_t *state = c->state;
    return state->findings;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    collective_close(&state->collective);
    free(state);
}

static const mb_benchmark_t collective_latency = {
    .name = "collective_latency",
    .title = "{op}",
    .summary = "Latency of blocking, non-blocking and neighbour collectives, with OSU's rows.",
    .ranks = "2 or more",
    .trials = "1",
    .warmup = "0",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .reporter = &mb_osu_reporter,
    .skips_repeats = true,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = fill_buffers,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&collective_latency, argc, argv);
}
