/* The latency of four collectives, timed as OSU times them: each call alone, after a barrier. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"
#include "osu/flags.h"
#include "osu/pages.h"
#include "osu/rows.h"

enum { OP_BARRIER, OP_BCAST, OP_ALLREDUCE, OP_ALLTOALL };
enum { AVERAGE, LEAST, MOST };
enum { ROOT = 0, ENTERING_TAG = 1, LEFT_TAG = 2 };
#define LATENESS_SECONDS 1e-3

typedef struct {
    int op;
    bool validation;
    uint64_t size, iterations;
    const char *skip;
    mb_osu_counts_t counts; /* from validate */
} config_t;

typedef struct {
    MPI_Comm comm;
    unsigned char *outgoing, *incoming;
    unsigned char *sums;  /* that an allreduce must give */
    uint64_t fillings;    /* of the buffers, each with new contents */
    mb_status_t findings; /* of the checks so far */
} state_t;

static const char *const op_names[] = {"barrier", "bcast", "allreduce", "alltoall", NULL};

#define FIELD(name) .offset = offsetof(config_t, name)

static const mb_option_t options[] = {
    {"op", MB_OPT_CHOICE, FIELD(op), "barrier,bcast,allreduce,alltoall", .param = "op",
     .traits = {.alongside = true}, .choices = op_names, .help = "the collective"},
    {"validation", MB_OPT_FLAG, FIELD(validation), .param = "validation", .letter = 'c',
     .traits = {.treatment = true}, .help = "check every iteration, and not only the last"},
    {"iterations", MB_OPT_COUNT, FIELD(iterations), .letter = 'i', .min = 1,
     .max = MB_OSU_MAX_ITERATIONS, .help = "timed calls in each trial (default: OSU's)"},
    {"skip", MB_OPT_TEXT, FIELD(skip), .letter = 'x',
     .help = "calls to make before each trial's timing (default: OSU's)"},
    {"size", MB_OPT_SIZE, FIELD(size), "1:1M", .param = "size", .min = 1, .max = INT_MAX,
     .traits = {.axis = true}, .help = "bytes; of alltoall, for each pair of ranks"},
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
    if (config->op == OP_BARRIER) {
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

static size_t count_blocks(const mb_case_t *c) {
    const config_t *config = c->config;
    return config->op == OP_ALLTOALL ? (size_t)c->ranks : 1;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    needs->bytes = (2 * count_blocks(c) + 1) * config->size;
    needs->largest_tag = LEFT_TAG;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    size_t bytes = count_blocks(c) * config->size;
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){.comm = mb_case_comms(c)[0],
                           .outgoing = mb_osu_allocate_pages(bytes),
                           .incoming = mb_osu_allocate_pages(bytes),
                           .sums = mb_osu_allocate_pages(config->size)};
    }
    bool allocated = state && state->outgoing && state->incoming && state->sums;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

/* OSU sums integers, and leaves out the sizes that hold no whole number of them. */
static bool sums_words(const config_t *config) {
    return config->size % sizeof(unsigned) == 0;
}

/* Rank r gives r + 1 times one payload, so every rank can work out the sums by itself. */
static void multiply(const config_t *config, unsigned char *buffer, uint64_t factor) {
    for (size_t i = 0; sums_words(config) && i < config->size; i += sizeof(unsigned)) {
        unsigned word;
        memcpy(&word, buffer + i, sizeof word);
        word *= (unsigned)factor;
        memcpy(buffer + i, &word, sizeof word);
    }
    for (size_t i = 0; !sums_words(config) && i < config->size; i++) {
        buffer[i] = (unsigned char)(buffer[i] * factor);
    }
}

static void fill_for_allreduce(const mb_case_t *c, state_t *state) {
    const config_t *config = c->config;
    uint64_t ranks = (uint64_t)c->ranks;
    mb_payload_fill(state->sums, config->size, mb_payload_key(state->fillings, ROOT, 0));
    memcpy(state->outgoing, state->sums, config->size);
    multiply(config, state->outgoing, (uint64_t)c->rank + 1);
    multiply(config, state->sums, ranks * (ranks + 1) / 2);
    for (size_t i = 0; i < config->size; i++) {
        state->incoming[i] = (unsigned char)~state->sums[i];
    }
}

static uint64_t find_incoming_key(const mb_case_t *c, int block) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    return mb_payload_key(state->fillings, block, config->op == OP_ALLTOALL ? c->rank : 0);
}

static void fill_buffers(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    state->fillings++;
    if (config->op == OP_ALLREDUCE) {
        fill_for_allreduce(c, state);
        return;
    }
    for (int block = 0; block < (int)count_blocks(c); block++) {
        size_t offset = (size_t)block * config->size;
        mb_payload_fill(state->outgoing + offset, config->size,
                        mb_payload_key(state->fillings, c->rank, block));
        mb_payload_poison(state->incoming + offset, config->size, find_incoming_key(c, block));
    }
}

static bool has_right_data(const mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    if (config->op == OP_ALLREDUCE) {
        return memcmp(state->incoming, state->sums, config->size) == 0;
    }
    bool is_right = true;
    for (int block = 0; is_right && block < (int)count_blocks(c); block++) {
        is_right =
            mb_payload_find_damage(state->incoming + (size_t)block * config->size, config->size,
                                   find_incoming_key(c, block)) == config->size;
    }
    return is_right || (config->op == OP_BCAST && c->rank == ROOT);
}

/*
 * A barrier moves no data, so one more is made, for which one rank is late on purpose. It must not
 * hear meanwhile that another rank has left. This needs no common clock.
 */
static bool holds_ranks_back(const mb_case_t *c) {
    const state_t *state = c->state;
    MPI_Comm control = mb_control_comm();
    int late = (int)(state->fillings % (uint64_t)c->ranks), has_left = 0;
    if (c->rank != late) {
        MPI_Send(NULL, 0, MPI_CHAR, late, ENTERING_TAG, control);
        MPI_Barrier(state->comm);
        MPI_Send(NULL, 0, MPI_CHAR, late, LEFT_TAG, control);
        return true;
    }
    for (int i = 1; i < c->ranks; i++) {
        MPI_Recv(NULL, 0, MPI_CHAR, MPI_ANY_SOURCE, ENTERING_TAG, control, MPI_STATUS_IGNORE);
    }
    for (double until = MPI_Wtime() + LATENESS_SECONDS; !has_left && MPI_Wtime() < until;) {
        MPI_Iprobe(MPI_ANY_SOURCE, LEFT_TAG, control, &has_left, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(state->comm);
    for (int i = 1; i < c->ranks; i++) {
        MPI_Recv(NULL, 0, MPI_CHAR, MPI_ANY_SOURCE, LEFT_TAG, control, MPI_STATUS_IGNORE);
    }
    return !has_left;
}

static void check(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    if (config->op == OP_BARRIER && !holds_ranks_back(c)) {
        state->findings = MB_FAIL(&c->error, MB_FAILED,
                                  "a rank left the barrier before rank %d had entered", c->rank);
    } else if (config->op != OP_BARRIER && !has_right_data(c)) {
        state->findings = MB_FAIL(&c->error, MB_FAILED, "rank %d got wrong data", c->rank);
    }
}

static void call_collective(const mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    int size = (int)config->size;
    if (config->op == OP_BARRIER) {
        MPI_Barrier(state->comm);
    } else if (config->op == OP_BCAST) {
        MPI_Bcast(c->rank == ROOT ? state->outgoing : state->incoming, size, MPI_BYTE, ROOT,
                  state->comm);
    } else if (config->op == OP_ALLTOALL) {
        MPI_Alltoall(state->outgoing, size, MPI_BYTE, state->incoming, size, MPI_BYTE, state->comm);
    } else if (sums_words(config)) {
        MPI_Allreduce(state->outgoing, state->incoming, size / (int)sizeof(unsigned), MPI_UNSIGNED,
                      MPI_SUM, state->comm);
    } else {
        MPI_Allreduce(state->outgoing, state->incoming, size, MPI_UNSIGNED_CHAR, MPI_SUM,
                      state->comm);
    }
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    uint64_t calls = config->counts.skipped + config->counts.timed;
    double seconds = 0;
    for (uint64_t call = 0; call < calls; call++) {
        if (config->validation) {
            fill_buffers(c);
        }
        if (config->op != OP_BARRIER || config->validation || call == 0) {
            MPI_Barrier(mb_control_comm());
        }
        double started = MPI_Wtime();
        call_collective(c);
        seconds += call < config->counts.skipped ? 0 : MPI_Wtime() - started;
        if (config->validation || call + 1 == calls) {
            check(c);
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
    if (state != NULL) {
        free(state->outgoing);
        free(state->incoming);
        free(state->sums);
        free(state);
    }
}

static const mb_benchmark_t collective_latency = {
    .name = "collective_latency",
    .summary = "Latency of barrier, broadcast, allreduce and all-to-all, with OSU's rows.",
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
