/*
 * Checks that messages do not overtake each other. Every rank draws the same messages from the
 * seed, and rank 0 receives them in three parts:
 *
 *     1. receives that are posted before any message is sent;
 *     2. receives that are posted after most messages were sent, while the rest are on their way;
 *     3. blocking receives from any source with any tag, for what is left.
 *
 * MPI orders only the messages of one sender. So the first two parts use MPI_ANY_SOURCE only where
 * one sender can match, which fixes every outcome whatever the timing. The third accepts any
 * sender, and demands that sender's oldest message.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/job.h"
#include "matchbench/payload.h"
#include "matchbench/statistics.h"
#include "ordering_rule.h"

enum { RECEIVER = 0, SHARED_TAGS = 2, PARTS = 3, MAX_MESSAGES = 4096 };
enum { SMALLEST = 16, LARGEST = 300000 };
enum { CHECKED };

/* The usual eager limits are powers of two from 256 B to 256 KiB, and 12 KiB. */
static const int larger_sizes[] = {200, 1000, 3000, 6000, 10000, 20000, 50000, 100000, LARGEST};

typedef struct {
    uint64_t messages;
} config_t;

typedef struct {
    envelope_t envelope;
    int expected; /* the number of a message */
} receive_t;

typedef struct {
    int count;            /* of the messages of all senders, which are numbered in one sequence */
    envelope_t *messages; /* by number */
    int *sizes;           /* by number */
    receive_t *receives;  /* of the first two parts */
    MPI_Request *requests;
    char *buffers; /* LARGEST bytes for each message or receive, most of them never touched */
} state_t;

static const mb_option_t options[] = {
    {"messages", MB_OPT_COUNT, offsetof(config_t, messages), "96", .param = "messages",
     .traits = {.axis = true}, .min = PARTS, .max = MAX_MESSAGES,
     .help = "in each trial, from all senders together"},
    {0},
};

static const mb_metric_t metrics[] = {
    [CHECKED] = {"messages_checked", "items", "messages that came whole and in order", .main = true,
                 .higher_is_better = true, .gate = MB_GATE_NEVER, .title = "messages checked"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    if (c->ranks == 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "needs at least 2 ranks, but has 1");
    }
    if (c->hints) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "its wildcards would break the promise of --hints");
    }
    mb_case_name_ranks(c);
    return MB_OK;
}

/* Beside the shared tags, each sender has one of its own, so that MPI_ANY_SOURCE finds a use. */
static int find_own_tag(int sender) {
    return SHARED_TAGS + sender - 1;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    needs->bytes = config->messages * LARGEST;
    needs->largest_tag = (uint64_t)find_own_tag(c->ranks - 1);
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    size_t count = config->messages;
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){.count = (int)count,
                           .messages = calloc(count, sizeof(envelope_t)),
                           .sizes = calloc(count, sizeof(int)),
                           .receives = calloc(count, sizeof(receive_t)),
                           .requests = calloc(count, sizeof(MPI_Request)),
                           .buffers = calloc(count, LARGEST)};
    }
    bool allocated = state && state->messages && state->sizes && state->receives &&
                     state->requests && state->buffers;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

static char *find_buffer(const state_t *state, int position) {
    return state->buffers + (size_t)position * LARGEST;
}

/* The number of receives in that many parts. */
static int count_receives(const state_t *state, int parts) {
    return state->count * parts / PARTS;
}

static int draw(mb_random_t *random, int bound) {
    return (int)mb_random_below(random, (uint32_t)bound);
}

/* Half are tiny, because a small message after a large one is the likeliest to overtake. */
static void draw_messages(const mb_case_t *c, mb_random_t *random) {
    const state_t *state = c->state;
    const int size_count = sizeof larger_sizes / sizeof *larger_sizes;
    for (int number = 0; number < state->count; number++) {
        int sender = 1 + draw(random, c->ranks - 1), tag = draw(random, SHARED_TAGS + 1);
        state->messages[number] =
            (envelope_t){sender, tag < SHARED_TAGS ? tag : find_own_tag(sender), .waiting = true};
        state->sizes[number] = draw(random, 2) ? SMALLEST : larger_sizes[draw(random, size_count)];
    }
}

/* It starts from a message that is still waiting, so that it is sure to get one. */
static receive_t draw_receive(const state_t *state, mb_random_t *random) {
    envelope_t wanted;
    do {
        wanted = state->messages[draw(random, state->count)];
    } while (!wanted.waiting);
    if (draw(random, 3) == 0) {
        wanted.tag = MPI_ANY_TAG;
    }
    if (draw(random, 2) == 0 && !has_rival_source(state->messages, state->count, wanted)) {
        wanted.source = MPI_ANY_SOURCE;
    }
    int expected = find_oldest_match(state->messages, state->count, wanted);
    state->messages[expected].waiting = false;
    return (receive_t){wanted, expected};
}

/* A message is its number, and then a payload that no other message or round has. */
static uint64_t find_key(const mb_case_t *c, int number) {
    return mb_payload_key(c->seed + c->round, RECEIVER, number);
}

static void prepare(mb_case_t *c) {
    const state_t *state = c->state;
    mb_random_t random = mb_random_start(c->seed, c->round);
    draw_messages(c, &random);
    for (int i = 0; c->rank == RECEIVER && i < count_receives(state, 2); i++) {
        state->receives[i] = draw_receive(state, &random);
    }
    for (int number = 0; number < state->count; number++) {
        if (state->messages[number].source == c->rank) {
            char *buffer = find_buffer(state, number);
            memcpy(buffer, &number, sizeof number);
            mb_payload_fill(buffer + sizeof number, (size_t)state->sizes[number] - sizeof number,
                            find_key(c, number));
        }
    }
}

static void start_sends(const mb_case_t *c, int first, int end) {
    const state_t *state = c->state;
    for (int number = first; number < end; number++) {
        state->requests[number] = MPI_REQUEST_NULL;
        if (state->messages[number].source == c->rank) {
            MPI_Isend(find_buffer(state, number), state->sizes[number], MPI_BYTE, RECEIVER,
                      state->messages[number].tag, mb_case_comms(c)[0], &state->requests[number]);
        }
    }
}

static void send_all(const mb_case_t *c) {
    const state_t *state = c->state;
    int early = state->count - state->count / 4;
    MPI_Barrier(mb_control_comm());
    start_sends(c, 0, early);
    MPI_Barrier(mb_control_comm());
    start_sends(c, early, state->count);
    for (int number = 0; number < state->count; number++) {
        MPI_Wait(&state->requests[number], MPI_STATUS_IGNORE);
        mb_note_progress();
    }
}

typedef struct {
    char text[96];
} phrase_t;

static phrase_t name_field(int value, int wildcard, const char *wildcard_name) {
    phrase_t phrase;
    if (value == wildcard) {
        snprintf(phrase.text, sizeof phrase.text, "%s", wildcard_name);
    } else {
        snprintf(phrase.text, sizeof phrase.text, "%d", value);
    }
    return phrase;
}

static phrase_t name_message(int number, envelope_t envelope, int size) {
    phrase_t phrase;
    snprintf(phrase.text, sizeof phrase.text, "message %d (rank %d, tag %d, %d bytes)", number,
             envelope.source, envelope.tag, size);
    return phrase;
}

/*
 * Ends the job at the first wrong message. Another receive may now lack its own, and its sender a
 * receive, so to go on would turn a finding into a time-out.
 */
static void check_receive(const mb_case_t *c, int position, receive_t receive,
                          const MPI_Status *status) {
    const state_t *state = c->state;
    const char *buffer = find_buffer(state, position);
    envelope_t came = {status->MPI_SOURCE, status->MPI_TAG},
               due = state->messages[receive.expected];
    int number, size, due_size = state->sizes[receive.expected];
    memcpy(&number, buffer, sizeof number);
    MPI_Get_count(status, MPI_BYTE, &size);
    bool is_due = number == receive.expected && came.source == due.source && came.tag == due.tag &&
                  size == due_size;
    size_t payload = (size_t)due_size - sizeof number;
    if (is_due &&
        mb_payload_find_damage(buffer + sizeof number, payload, find_key(c, number)) == payload) {
        mb_note_progress();
        return;
    }
    mb_error_t error;
    mb_error_set(
        &error, "receive %d (source %s, tag %s, posted %s the sends) expected %s, but got %s",
        position, name_field(receive.envelope.source, MPI_ANY_SOURCE, "MPI_ANY_SOURCE").text,
        name_field(receive.envelope.tag, MPI_ANY_TAG, "MPI_ANY_TAG").text,
        position < count_receives(state, 1) ? "before" : "after most of",
        name_message(receive.expected, due, due_size).text,
        is_due ? "it with wrong data" : name_message(number, came, size).text);
    mb_abandon(MB_FAILED, error.message);
}

static void post_receives(const mb_case_t *c, int first, int end) {
    const state_t *state = c->state;
    for (int i = first; i < end; i++) {
        envelope_t wanted = state->receives[i].envelope;
        MPI_Irecv(find_buffer(state, i), LARGEST, MPI_BYTE, wanted.source, wanted.tag,
                  mb_case_comms(c)[0], &state->requests[i]);
    }
}

static void receive_from_anyone(const mb_case_t *c, int position) {
    const state_t *state = c->state;
    const envelope_t anything = {MPI_ANY_SOURCE, MPI_ANY_TAG, .waiting = true};
    MPI_Status status;
    MPI_Recv(find_buffer(state, position), LARGEST, MPI_BYTE, anything.source, anything.tag,
             mb_case_comms(c)[0], &status);
    envelope_t from_sender = {status.MPI_SOURCE, MPI_ANY_TAG, .waiting = true};
    int expected = find_oldest_match(state->messages, state->count, from_sender);
    if (expected == NO_MESSAGE) { /* that rank had none left, so name one that could have come */
        expected = find_oldest_match(state->messages, state->count, anything);
    }
    check_receive(c, position, (receive_t){anything, expected}, &status);
    state->messages[expected].waiting = false;
}

static void receive_all(mb_case_t *c) {
    const state_t *state = c->state;
    int preposted = count_receives(state, 1), posted = count_receives(state, 2), checked = 0;
    post_receives(c, 0, preposted);
    MPI_Barrier(mb_control_comm());
    MPI_Barrier(mb_control_comm());
    post_receives(c, preposted, posted);
    /* As they complete, because one whose message went elsewhere may never do so. */
    for (; checked < posted; checked++) {
        int position;
        MPI_Status status;
        MPI_Waitany(posted, state->requests, &position, &status);
        check_receive(c, position, state->receives[position], &status);
    }
    for (; checked < state->count; checked++) {
        receive_from_anyone(c, checked);
    }
    mb_case_sample(c, CHECKED, checked);
}

static void trial(mb_case_t *c) {
    if (c->rank == RECEIVER) {
        receive_all(c);
    } else {
        send_all(c);
    }
}

/* Every message that was sent has been received by now, so one more must be a duplicate. */
static mb_status_t verify(mb_case_t *c) {
    int has_come = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, mb_case_comms(c)[0], &has_come, &status);
    if (has_come) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "rank %d expected no more messages, but got one (rank %d, tag %d)", c->rank,
                       status.MPI_SOURCE, status.MPI_TAG);
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        free(state->messages);
        free(state->sizes);
        free(state->receives);
        free(state->requests);
        free(state->buffers);
        free(state);
    }
}

static const mb_benchmark_t ordering_check = {
    .name = "ordering_check",
    .title = "ordering check",
    .summary = "Checks that messages of mixed sizes match in order, with and without wildcards.",
    .ranks = "2 or more; rank 0 receives",
    .trials = "8",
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
    return mb_run(&ordering_check, argc, argv);
}
