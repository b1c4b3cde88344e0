/* A ping-pong of one derived datatype, which the library must pack and unpack on both ranks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "layouts.h"
#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"
#include "osu/flags.h"
#include "osu/pages.h"

enum { PINGER, PONGER, RANKS };
enum { DATA_TAG = 1, BUFFERS = 3, BYTES_TO_DESCRIBE_A_BLOCK = 128 };
enum { LATENCY };

typedef struct {
    int kind;
    uint64_t block, size, iterations;
    const char *skip;
    mb_osu_counts_t counts; /* from validate */
    layout_t layout;        /* from validate */
} config_t;

typedef struct {
    MPI_Datatype type;
    size_t span; /* of each buffer */
    unsigned char *outgoing, *incoming, *expected;
    MPI_Status last_receive;
} state_t;

#define FIELD(name) .offset = offsetof(config_t, name)

static const mb_option_t options[] = {
    {"layout", MB_OPT_CHOICE, FIELD(kind), "vector,indexed,subarray", .param = "layout",
     .traits = {.alongside = true}, .choices = layout_names,
     .help = "blocks at one stride, at irregular offsets, or as part of a 3-D array"},
    {"block", MB_OPT_SIZE, FIELD(block), "64", .param = "block", .min = 1,
     .max = LAYOUT_MAX_PAYLOAD, .help = "bytes in each contiguous run"},
    {"iterations", MB_OPT_COUNT, FIELD(iterations), .letter = 'i', .min = 1,
     .max = MB_OSU_MAX_ITERATIONS,
     .help = "timed round trips in each trial (default 1000, or 100 above 8K)"},
    {"skip", MB_OPT_TEXT, FIELD(skip), .letter = 'x',
     .help = "round trips before each trial's timing (default 100, or 10 above 8K)"},
    {"size", MB_OPT_SIZE, FIELD(size), "1K,64K,1M", .param = "size", .min = 1,
     .max = LAYOUT_MAX_PAYLOAD, .traits = {.axis = true},
     .help = "bytes of payload, without the gaps; a multiple of --block"},
    {0},
};

static const mb_metric_t metrics[] = {
    [LATENCY] = {"latency_us", "us", "half the mean round trip", .main = true, .title = "latency"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    static const mb_osu_counts_t defaults[] = {{1000, 100}, {100, 10}};
    config_t *config = c->config;
    if (config->size % config->block != 0) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--size %" PRIu64 " is no multiple of --block %" PRIu64, config->size,
                       config->block);
    }
    MB_TRY(mb_osu_choose_counts(defaults[config->size > MB_OSU_LARGE_MESSAGE], config->iterations,
                                config->skip, &config->counts, &c->error));
    config->layout = layout_make(config->kind, config->block, config->size / config->block);
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    json_object_set_new(c->facts, "blocks", json_integer((json_int_t)config->layout.blocks));
    json_object_set_new(c->facts, "iterations", json_integer((json_int_t)config->counts.timed));
    json_object_set_new(c->facts, "skipped", json_integer((json_int_t)config->counts.skipped));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    /* The library may keep a packed copy, and a list of the blocks. */
    needs->bytes = BUFFERS * layout_find_span(&config->layout) + config->size +
                   BYTES_TO_DESCRIBE_A_BLOCK * config->layout.blocks;
    needs->largest_tag = DATA_TAG;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    size_t span = layout_find_span(&config->layout);
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){.type = MPI_DATATYPE_NULL,
                           .span = span,
                           .outgoing = mb_osu_allocate_pages(span),
                           .incoming = mb_osu_allocate_pages(span),
                           .expected = malloc(span)};
    }
    bool allocated = state && state->outgoing && state->incoming && state->expected &&
                     layout_commit_type(&config->layout, &state->type);
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

static int find_peer(const mb_case_t *c) {
    return c->rank == PINGER ? PONGER : PINGER;
}

static uint64_t find_key(const mb_case_t *c, int sender) {
    return mb_payload_key(c->round, sender, DATA_TAG);
}

/* The gaps are filled too, and differ in every byte between sender and receiver. */
static void prepare(mb_case_t *c) {
    const state_t *state = c->state;
    mb_payload_fill(state->outgoing, state->span, find_key(c, c->rank));
    mb_payload_poison(state->incoming, state->span, find_key(c, find_peer(c)));
}

static void make_round_trips(const mb_case_t *c, uint64_t count) {
    state_t *state = c->state;
    MPI_Comm comm = mb_case_comms(c)[0];
    int peer = find_peer(c);
    for (uint64_t trip = 0; trip < count; trip++) {
        if (c->rank == PINGER) {
            MPI_Send(state->outgoing, 1, state->type, peer, DATA_TAG, comm);
        }
        MPI_Recv(state->incoming, 1, state->type, peer, DATA_TAG, comm, &state->last_receive);
        if (c->rank == PONGER) {
            MPI_Send(state->outgoing, 1, state->type, peer, DATA_TAG, comm);
        }
        mb_note_progress();
    }
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    MPI_Barrier(mb_control_comm());
    make_round_trips(c, config->counts.skipped);
    double started = MPI_Wtime();
    make_round_trips(c, config->counts.timed);
    mb_case_sample(c, LATENCY, 1e6 * (MPI_Wtime() - started) / (2 * (double)config->counts.timed));
    MPI_Barrier(mb_control_comm()); /* or one rank's check would compete with the last receive */
}

static mb_status_t check_blocks(mb_case_t *c, const layout_t *layout) {
    const state_t *state = c->state;
    mb_payload_fill(state->expected, state->span, find_key(c, find_peer(c)));
    for (size_t block = 0; block < layout->blocks; block++) {
        size_t offset = layout_find_block(layout, block);
        if (memcmp(state->incoming + offset, state->expected + offset, layout->block_size) != 0) {
            return MB_FAIL(&c->error, MB_FAILED, "rank %d got wrong data in block %zu of %zu",
                           c->rank, block, layout->blocks);
        }
    }
    return MB_OK;
}

static mb_status_t check_gaps(mb_case_t *c, const layout_t *layout) {
    const state_t *state = c->state;
    mb_payload_poison(state->expected, state->span, find_key(c, find_peer(c)));
    for (size_t block = 0, start = 0; block <= layout->blocks; block++) {
        size_t end = block < layout->blocks ? layout_find_block(layout, block) : state->span;
        if (memcmp(state->incoming + start, state->expected + start, end - start) != 0) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "a receive on rank %d wrote into the gap at bytes %zu to %zu", c->rank,
                           start, end - 1);
        }
        start = end + layout->block_size;
    }
    return MB_OK;
}

static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    int bytes;
    MPI_Get_elements(&state->last_receive, state->type, &bytes);
    if ((uint64_t)bytes != config->size) {
        return MB_FAIL(&c->error, MB_FAILED, "rank %d got %d of %" PRIu64 " bytes", c->rank, bytes,
                       config->size);
    }
    MB_TRY(check_blocks(c, &config->layout));
    return check_gaps(c, &config->layout);
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state == NULL) {
        return;
    }
    if (state->type != MPI_DATATYPE_NULL) {
        MPI_Type_free(&state->type);
    }
    free(state->outgoing);
    free(state->incoming);
    free(state->expected);
    free(state);
}

static const mb_benchmark_t datatype_latency = {
    .name = "datatype_latency",
    .title = "{layout} datatype",
    .summary = "Latency of a ping-pong of strided derived datatypes.",
    .ranks = "2",
    .across_hosts = true,
    .trials = "5",
    .warmup = "0",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&datatype_latency, argc, argv);
}
