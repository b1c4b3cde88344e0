/* The hints paper's burst and shuffle benchmarks: N one-byte messages each way. */
#include <inttypes.h>
#include <stdlib.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"
#include "matchbench/statistics.h"

enum { RANKS = 2, MAX_MESSAGES = 1 << 24, BYTES_FOR_EACH_MESSAGE = 3072, PROGRESS_EVERY = 4096 };
enum { TIME, ITEMS, MAX_DEPTH, SEARCH_TIME };

typedef struct {
    int order; /* mb_permutation_t */
    uint64_t messages;
    bool unexpected;
    bool together;
    uint64_t window;
} config_t;

typedef struct {
    uint32_t count;
    uint32_t window;
    int peer;
    MPI_Comm comm;
    uint32_t *order; /* the tags, as the side that comes second uses them */
    uint32_t *scratch;
    char *sent, *received; /* by tag */
    MPI_Request *requests;
    mb_match_counts_t counts;
} state_t;

static const char *const order_names[] = {"burst", "reverse", "shuffle", NULL};

static const mb_option_t options[] = {
    {"order", MB_OPT_CHOICE, offsetof(config_t, order), "shuffle", .param = "order",
     .traits = {.alongside = true}, .choices = order_names,
     .help = "match in the order of the queue, against it, or at random"},
    {"messages", MB_OPT_COUNT, offsetof(config_t, messages), "1:8192", .param = "messages",
     .traits = {.axis = true}, .min = 1, .max = MAX_MESSAGES, .help = "one-byte messages each way"},
    {"unexpected", MB_OPT_FLAG, offsetof(config_t, unexpected), .param = "unexpected",
     .help = "send first, so that the receives search the unexpected queue"},
    {"together", MB_OPT_FLAG, offsetof(config_t, together), .param = "together",
     .help = "start the sends while the receives are being posted, as the paper does"},
    {"window", MB_OPT_COUNT, offsetof(config_t, window), "64", .param = "window",
     .traits = {.plain = "64"}, .max = MAX_MESSAGES,
     .help = "sends to start before waiting for them; 0 starts all at once, as the paper does"},
    {0},
};

static const mb_metric_t metrics[] = {
    [TIME] = {"time_per_message_us", "us",
              "half the round trip, posting included, for each message", .main = true,
              .title = "time per message"},
    [ITEMS] = {"items_searched", "items", "entries of the queue under test examined for each match",
               .main = true, .needs_probe = MB_PROBE_DEPTH, .title = "entries examined"},
    [MAX_DEPTH] = {"max_depth", "items", "its deepest search", .needs_probe = MB_PROBE_DEPTH,
                   .title = "deepest search"},
    [SEARCH_TIME] = {"search_time_us", "us", "time spent searching it, for each match",
                     .needs_probe = MB_PROBE_TIME, .title = "search time"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    const config_t *config = c->config;
    if (config->together && config->unexpected) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--unexpected sends first, so it cannot go with --together");
    }
    const char *queue = config->unexpected ? "unexpected" : "posted";
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    json_object_set_new(c->facts, "queue",
                        json_string(config->together ? "posted or unexpected" : queue));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    needs->bytes = config->messages * BYTES_FOR_EACH_MESSAGE;
    needs->largest_tag = config->messages - !config->unexpected;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    size_t slots = config->messages + 1;
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){
            .count = (uint32_t)config->messages,
            .window = (uint32_t)(config->window == 0 ? config->messages : config->window),
            .peer = 1 - c->rank,
            .comm = mb_case_comms(c)[0],
            .order = calloc(slots, sizeof(uint32_t)),
            .scratch = calloc(slots, sizeof(uint32_t)),
            .sent = calloc(slots, 1),
            .received = calloc(slots, 1),
            .requests = calloc(slots, sizeof(MPI_Request)),
        };
    }
    bool allocated = state && state->order && state->scratch && state->sent && state->received &&
                     state->requests;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

static void prepare(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    mb_random_t random = mb_random_start(c->seed, c->round);
    mb_permutation_fill(state->order, state->count, (mb_permutation_t)config->order, &random);
    mb_payload_fill(state->sent, state->count, mb_payload_key(c->round, c->rank, 0));
    mb_payload_poison(state->received, state->count, mb_payload_key(c->round, state->peer, 0));
}

/* Ascending tags build the queue, and the chosen order drains it. */
static void start_all(state_t *state, bool sends, bool builds_queue) {
    uint32_t first_unfinished = 0;
    for (uint32_t i = 0; i < state->count; i++) {
        int tag = (int)(builds_queue ? i : state->order[i]);
        if (sends) {
            MPI_Isend(&state->sent[tag], 1, MPI_BYTE, state->peer, tag, state->comm,
                      &state->requests[i]);
        } else {
            MPI_Irecv(&state->received[tag], 1, MPI_BYTE, state->peer, tag, state->comm,
                      &state->requests[i]);
        }
        /* ob1 rescans a backlog of sends over and over, which would swamp the cost of matching. */
        if (sends && i - first_unfinished == state->window) {
            MPI_Waitall((int)state->window, &state->requests[first_unfinished],
                        MPI_STATUSES_IGNORE);
            first_unfinished = i;
        }
        mb_note_progress();
    }
}

/* In slices, so that the watchdog can tell a slow queue from a stuck one. */
static void wait_for_all(state_t *state) {
    for (uint32_t done = 0; done < state->count; done += PROGRESS_EVERY) {
        uint32_t left = state->count - done;
        MPI_Waitall((int)(left < PROGRESS_EVERY ? left : PROGRESS_EVERY), &state->requests[done],
                    MPI_STATUSES_IGNORE);
        mb_note_progress();
    }
}

static void run_one_way(state_t *state, bool sends, bool unexpected) {
    bool builds_queue = sends == unexpected;
    /* Behind the messages, on their communicator, the signal arrives only once they all have. */
    MPI_Comm signal_comm = unexpected ? state->comm : mb_control_comm();
    int signal_tag = unexpected ? (int)state->count : 0;
    MPI_Request signal;
    if (builds_queue) {
        start_all(state, sends, true);
        MPI_Isend(NULL, 0, MPI_CHAR, state->peer, signal_tag, signal_comm, &signal);
        MPI_Wait(&signal, MPI_STATUS_IGNORE);
    } else {
        MPI_Irecv(NULL, 0, MPI_CHAR, state->peer, signal_tag, signal_comm, &signal);
        if (unexpected) {
            /* Posted after the messages had come, the signal's receive would search them. */
            MPI_Send(NULL, 0, MPI_CHAR, state->peer, 0, mb_control_comm());
        }
        MPI_Wait(&signal, MPI_STATUS_IGNORE);
        start_all(state, sends, false);
    }
    wait_for_all(state);
}

typedef struct {
    uint64_t matches, items, max_depth, time_ns;
} searches_t;

/* Where the two sides race, a match can come in either queue, after a miss in the other. */
static searches_t add_up_searches(const mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    int under_test = config->unexpected ? MB_UNEXPECTED_HIT : MB_POSTED_HIT;
    searches_t sum = {.matches = state->counts.in_hardware};
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        const mb_search_counts_t *each = &state->counts.searches[outcome];
        if (config->together || outcome == under_test) {
            bool is_hit = outcome == MB_POSTED_HIT || outcome == MB_UNEXPECTED_HIT;
            sum.matches += is_hit ? mb_histogram_total(&each->depth_histogram) : 0;
            sum.items += each->items;
            sum.max_depth = each->max_depth > sum.max_depth ? each->max_depth : sum.max_depth;
            sum.time_ns += each->time_ns;
        }
    }
    return sum;
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    mb_case_begin_count(c);
    MPI_Barrier(mb_control_comm());
    double started = MPI_Wtime();
    for (int sender = 0; sender < RANKS; sender++) {
        if (config->unexpected && sender == c->rank) {
            MPI_Recv(NULL, 0, MPI_CHAR, state->peer, 0, mb_control_comm(), MPI_STATUS_IGNORE);
        }
        if (config->together) {
            start_all(state, sender == c->rank, sender != c->rank);
            wait_for_all(state);
        } else {
            run_one_way(state, sender == c->rank, config->unexpected);
        }
        /* The two ways must not overlap, or half the round trip would be less than either. */
        MPI_Barrier(mb_control_comm());
    }
    double seconds = MPI_Wtime() - started;
    mb_case_end_count(c, &state->counts);

    searches_t searches = add_up_searches(c);
    mb_case_sample(c, TIME, 1e6 * seconds / 2 / state->count);
    mb_case_sample(c, ITEMS, (double)searches.items / state->count);
    mb_case_sample(c, MAX_DEPTH, (double)searches.max_depth);
    mb_case_sample(c, SEARCH_TIME, (double)searches.time_ns / 1e3 / state->count);
}

static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    size_t damage = mb_payload_find_damage(state->received, state->count,
                                           mb_payload_key(c->round, state->peer, 0));
    if (damage < state->count) {
        return MB_FAIL(&c->error, MB_FAILED, "rank %d got wrong data in the message with tag %zu",
                       c->rank, damage);
    }
    if (c->probe == MB_PROBE_OFF) {
        return MB_OK;
    }
    searches_t searches = add_up_searches(c);
    if (searches.matches != state->count) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "%" PRIu64 " of %" PRIu32 " messages were matched in the %s queue",
                       searches.matches, state->count,
                       json_string_value(json_object_get(c->facts, "queue")));
    }
    uint64_t items =
        state->count + mb_permutation_count_inversions(state->order, state->count, state->scratch);
    if (c->search == MB_SEARCH_ONE_LIST && !config->together && searches.items != items) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "this order must search %" PRIu64 " items, but the probe saw %" PRIu64,
                       items, searches.items);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        free(state->order);
        free(state->scratch);
        free(state->sent);
        free(state->received);
        free(state->requests);
        free(state);
    }
}

static const mb_benchmark_t tagmatch_order = {
    .name = "tagmatch_order",
    .title = "{order}",
    .summary = "Many one-byte messages, matched in the order of their queue or out of it.",
    .ranks = "2",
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
    return mb_run(&tagmatch_order, argc, argv);
}
