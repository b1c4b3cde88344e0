/* Every other rank floods rank 0, which receives nothing until all of the messages have come. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"

enum { RECEIVER = 0, DATA_TAG = 1, END_TAG = 2, PASSED_TAG = 3 };
enum { MAX_MESSAGES = 1 << 24, BYTES_FOR_EACH_MESSAGE = 3072 };
enum { DRAIN_RECV, DRAIN_IPROBE, DRAIN_IMPROBE };
enum { TIME, DRAIN_TIME, ITEMS, MAX_DEPTH };

typedef struct {
    int drain;
    bool any_source, out_of_order;
    uint64_t size;
    uint64_t messages;
} config_t;

typedef struct {
    size_t count;          /* of the messages that this rank sends or receives */
    char *buffers;         /* one for each, in the order of sending or receiving */
    MPI_Status *statuses;  /* on the receiver, one for each too */
    MPI_Request *requests; /* a sender's messages, or the receiver's end marks */
    int *taken_from;       /* on the receiver, by rank */
} state_t;

static const char *const drain_names[] = {"recv", "iprobe", "improbe", NULL};

static const mb_option_t options[] = {
    {"drain", MB_OPT_CHOICE, offsetof(config_t, drain), "recv,iprobe,improbe", .param = "drain",
     .traits = {.alongside = true}, .choices = drain_names,
     .help = "MPI_Recv, MPI_Iprobe and then MPI_Recv, or MPI_Improbe and then MPI_Mrecv"},
    {"any-source", MB_OPT_FLAG, offsetof(config_t, any_source), .param = "any_source",
     .traits = {.alongside = true},
     .help = "ask for MPI_ANY_SOURCE, and not for each sender in rotation"},
    {"out-of-order", MB_OPT_FLAG, offsetof(config_t, out_of_order), .param = "out_of_order",
     .help = "each sender's later half is taken first, so that searches pass the earlier half"},
    {"size", MB_OPT_SIZE, offsetof(config_t, size), "8", .param = "size", .min = 1, .max = INT_MAX,
     .help = "bytes in each message"},
    {"messages", MB_OPT_COUNT, offsetof(config_t, messages), "1024", .param = "messages",
     .traits = {.axis = true}, .min = 1, .max = MAX_MESSAGES, .help = "from each sender"},
    {0},
};

static const mb_metric_t metrics[] = {
    [TIME] = {"time_per_message_us", "us", "from the first send to the last receive, for each one",
              .main = true, .title = "time per message"},
    [DRAIN_TIME] = {"drain_time_us", "us", "the part of that after all have arrived",
                    .title = "drain time per message", .plotted = true},
    [ITEMS] = {"items_searched", "items", "unexpected-queue entries examined for each message",
               .main = true, .needs_probe = MB_PROBE_DEPTH, .title = "entries examined"},
    [MAX_DEPTH] = {"max_depth", "items", "the deepest search that found a message",
                   .needs_probe = MB_PROBE_DEPTH, .title = "deepest search"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    const config_t *config = c->config;
    if (c->ranks == 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "needs at least 2 ranks, but has 1");
    }
    if (config->any_source && c->hints) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--any-source would break the promise of --hints");
    }
    mb_case_name_ranks(c);
    return MB_OK;
}

static size_t count_messages(const mb_case_t *c) {
    const config_t *config = c->config;
    return config->messages * (c->rank == RECEIVER ? (size_t)c->ranks - 1 : 1);
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    /* The library may hold a copy of each message too. */
    needs->bytes =
        mb_saturating_multiply(count_messages(c), 2 * config->size + BYTES_FOR_EACH_MESSAGE);
    needs->largest_tag = PASSED_TAG;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    size_t count = count_messages(c), ranks = (size_t)c->ranks;
    bool receives = c->rank == RECEIVER;
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){
            .count = count,
            .buffers = calloc(count, config->size),
            .statuses = calloc(receives ? count : 1, sizeof(MPI_Status)),
            .requests = calloc(receives ? ranks : count, sizeof(MPI_Request)),
            .taken_from = calloc(ranks, sizeof(int)),
        };
    }
    bool allocated =
        state && state->buffers && state->statuses && state->requests && state->taken_from;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

static char *find_buffer(const mb_case_t *c, size_t position) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    return state->buffers + position * config->size;
}

/* Of each sender's messages: those that it sends first, and that are taken last. */
static size_t count_passed(const config_t *config) {
    return config->out_of_order ? config->messages / 2 : 0;
}

/* Messages are numbered as they are taken. The poison is for senders that are named in rotation. */
static void prepare(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    size_t senders = (size_t)c->ranks - 1;
    for (size_t i = 0; i < state->count; i++) {
        if (c->rank == RECEIVER) {
            uint64_t key = mb_payload_key(c->round, 1 + (int)(i % senders), (int)(i / senders));
            mb_payload_poison(find_buffer(c, i), config->size, key);
        } else {
            size_t number = (i + state->count - count_passed(config)) % state->count;
            mb_payload_fill(find_buffer(c, i), config->size,
                            mb_payload_key(c->round, c->rank, (int)number));
        }
    }
}

/* No send is waited for before the end mark, because a large one finishes only in the drain. */
static void flood(const mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    MPI_Comm comm = mb_case_comms(c)[0];
    MPI_Recv(NULL, 0, MPI_CHAR, RECEIVER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
    for (size_t i = 0; i < state->count; i++) {
        MPI_Isend(find_buffer(c, i), (int)config->size, MPI_BYTE, RECEIVER,
                  i < count_passed(config) ? PASSED_TAG : DATA_TAG, comm, &state->requests[i]);
        mb_note_progress();
    }
    MPI_Send(NULL, 0, MPI_CHAR, RECEIVER, END_TAG, comm);
    for (size_t i = 0; i < state->count; i++) {
        MPI_Wait(&state->requests[i], MPI_STATUS_IGNORE);
        mb_note_progress();
    }
}

static void take_message(const config_t *config, MPI_Comm comm, int source, int tag, char *buffer,
                         MPI_Status *status) {
    int size = (int)config->size, has_come = 0;
    if (config->drain == DRAIN_IMPROBE) {
        MPI_Message message = MPI_MESSAGE_NULL;
        while (!has_come) {
            MPI_Improbe(source, tag, comm, &has_come, &message, MPI_STATUS_IGNORE);
        }
        MPI_Mrecv(buffer, size, MPI_BYTE, &message, status);
        return;
    }
    if (config->drain == DRAIN_IPROBE) {
        while (!has_come) {
            MPI_Iprobe(source, tag, comm, &has_come, status);
        }
        source = status->MPI_SOURCE;
    }
    MPI_Recv(buffer, size, MPI_BYTE, source, tag, comm, status);
}

static void receive_flood(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    MPI_Comm comm = mb_case_comms(c)[0];
    int senders = c->ranks - 1;
    /* Posted after the flood, these receives would search all of it. */
    for (int i = 0; i < senders; i++) {
        MPI_Irecv(NULL, 0, MPI_CHAR, 1 + i, END_TAG, comm, &state->requests[i]);
    }
    mb_case_begin_count(c);
    double started = MPI_Wtime();
    for (int i = 0; i < senders; i++) {
        MPI_Send(NULL, 0, MPI_CHAR, 1 + i, 0, mb_control_comm());
    }
    MPI_Waitall(senders, state->requests, MPI_STATUSES_IGNORE);
    double arrived = MPI_Wtime();
    for (size_t i = 0; i < state->count; i++) {
        int source = config->any_source ? MPI_ANY_SOURCE : 1 + (int)(i % (size_t)senders);
        int tag = i < state->count - (size_t)senders * count_passed(config) ? DATA_TAG : PASSED_TAG;
        take_message(config, comm, source, tag, find_buffer(c, i), &state->statuses[i]);
        mb_note_progress();
    }
    double ended = MPI_Wtime(), count = (double)state->count;
    mb_match_counts_t counts;
    mb_case_end_count(c, &counts);

    const mb_search_counts_t *hits = &counts.searches[MB_UNEXPECTED_HIT];
    uint64_t items = hits->items + counts.searches[MB_UNEXPECTED_MISS].items;
    mb_case_sample(c, TIME, 1e6 * (ended - started) / count);
    mb_case_sample(c, DRAIN_TIME, 1e6 * (ended - arrived) / count);
    mb_case_sample(c, ITEMS, (double)items / count);
    mb_case_sample(c, MAX_DEPTH, (double)hits->max_depth);
}

static void trial(mb_case_t *c) {
    MPI_Barrier(mb_control_comm());
    if (c->rank == RECEIVER) {
        receive_flood(c);
    } else {
        flood(c);
    }
}

/* Each sender's messages must be whole, and in the order in which it sent them. */
static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    for (int rank = 0; rank < c->ranks; rank++) {
        state->taken_from[rank] = 0;
    }
    for (size_t i = 0; c->rank == RECEIVER && i < state->count; i++) {
        int source = state->statuses[i].MPI_SOURCE, size;
        int number = state->taken_from[source]++;
        MPI_Get_count(&state->statuses[i], MPI_BYTE, &size);
        if ((uint64_t)size != config->size) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "message %d of rank %d came with %d of its %" PRIu64 " bytes", number,
                           source, size, config->size);
        }
        uint64_t key = mb_payload_key(c->round, source, number);
        if (mb_payload_find_damage(find_buffer(c, i), config->size, key) < config->size) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "message %d of rank %d had wrong data, or came out of order", number,
                           source);
        }
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        free(state->buffers);
        free(state->statuses);
        free(state->requests);
        free(state->taken_from);
        free(state);
    }
}

static const mb_benchmark_t tagmatch_flood = {
    .name = "tagmatch_flood",
    .title = "flood",
    .summary = "Many senders flood one rank, which then drains its unexpected queue.",
    .ranks = "2 or more; rank 0 receives",
    .trials = "10",
    .warmup = "2",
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
    return mb_run(&tagmatch_flood, argc, argv);
}
