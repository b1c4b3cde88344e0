/*
 * Two-sided message rate. Each sending thread streams windows of messages to a receiving thread of
 * its own. The number of ranks decides whether the threads share a process or each have one. On one
 * rank each thread sends to itself, which takes half the CPUs and meets the same locks.
 */
#include <inttypes.h>
#include <limits.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"
#include "partitioned/calls.h"

enum { PAGE = 4096, BYTES_FOR_EACH_REQUEST = 1024, MAX_WINDOW = 1 << 20, MAX_WINDOWS = 1 << 30 };
enum { COMM_SHARED, COMM_PER_THREAD };
enum { RATE, BANDWIDTH, ITEMS };

typedef struct {
    int comm;
    uint64_t threads; /* of all sending ranks together */
    uint64_t size, window, iterations;
    bool is_single, is_partitioned;
    uint64_t team; /* from validate: the threads of one rank */
} config_t;

typedef enum { SENDING, RECEIVING, DIRECTIONS } direction_t;

typedef struct {
    int peer;
    /* NULL for what this rank does not do. Each message has its own place, to be checked later. */
    char *buffers[DIRECTIONS];
    MPI_Request *requests;
    char *partitions[DIRECTIONS]; /* one window of each thread */
    MPI_Request whole[DIRECTIONS];
} state_t;

static const char *const comm_names[] = {"shared", "per-thread", NULL};

static const mb_option_t options[] = {
    {"comm", MB_OPT_CHOICE, offsetof(config_t, comm), "shared,per-thread", .param = "comm",
     .traits = {.alongside = true}, .choices = comm_names,
     .help = "one communicator for a rank's threads, or one for each"},
    {"threads", MB_OPT_COUNT, offsetof(config_t, threads), .param = "threads",
     .traits = {.axis = true}, .min = 1, .max = MB_MAX_THREADS,
     .help = "senders, divided among the sending ranks (default: one each, and at least 2)"},
    {"size", MB_OPT_SIZE, offsetof(config_t, size), "8", .param = "size", .min = 1, .max = INT_MAX,
     .help = "bytes in each message"},
    {"window", MB_OPT_COUNT, offsetof(config_t, window), "64", .param = "window",
     .traits = {.plain = "64"}, .min = 1, .max = MAX_WINDOW,
     .help = "messages that a thread sends before it waits for a reply"},
    {"iterations", MB_OPT_COUNT, offsetof(config_t, iterations), "100", .min = 1,
     .max = MAX_WINDOWS, .help = "windows of each thread in each trial"},
    {"thread-single", MB_OPT_FLAG, offsetof(config_t, is_single),
     .help = "ask only for MPI_THREAD_SINGLE, with one thread in each rank"},
    {"partitioned", MB_OPT_FLAG, offsetof(config_t, is_partitioned),
     .help = "a rank's windows are the partitions of one message, through MPI's own calls"},
    {0},
};

static const mb_param_t added_params[] = {
    {"run_as", {.title = "run as", .alongside = true}},
    {"thread_level", {.title = "thread level", .alongside = true}},
    {"calls", {.alongside = true}},
    {0},
};

static const mb_metric_t metrics[] = {
    [RATE] = {"message_rate", "1/s", "messages of all senders, over the time of the slowest",
              .higher_is_better = true, .main = true, .title = "message rate"},
    [BANDWIDTH] = {"bandwidth_mb_s", "MB/s", "the same in bytes; MB is 10^6 bytes",
                   .higher_is_better = true, .title = "bandwidth"},
    [ITEMS] = {"items_searched", "items", "entries of both queues that rank 0 examined for each",
               .needs_probe = MB_PROBE_DEPTH, .title = "entries examined", .plotted = true},
    {0},
};

static mb_status_t validate_modes(mb_case_t *c) {
    const config_t *config = c->config;
    if (config->is_single && config->team > 1 && c->ranks != 0) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--thread-single allows one thread in each rank");
    }
    if (config->is_single) {
        json_object_set_new(c->params, "thread_level", json_string("single"));
    }
    if (!config->is_partitioned) {
        return MB_OK;
    }
    if (config->comm != COMM_SHARED) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--partitioned needs --comm shared");
    }
    json_object_set_new(c->params, "calls", json_string("partitioned"));
    return MB_HAS_NATIVE ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, MB_WHY_NO_NATIVE);
}

static mb_status_t validate(mb_case_t *c) {
    config_t *config = c->config;
    if (c->ranks % 2 != 0 && c->ranks != 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "needs one rank or an even number of ranks, but has %d", c->ranks);
    }
    uint64_t pairs = c->ranks < 2 ? 1 : (uint64_t)c->ranks / 2;
    if (config->threads == 0) {
        config->threads = pairs == 1 && !config->is_single ? 2 : pairs;
    }
    if (config->threads % pairs != 0) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--threads %" PRIu64 " cannot be divided among %" PRIu64 " sending ranks",
                       config->threads, pairs);
    }
    config->team = config->threads / pairs;
    if (c->ranks != 0) {
        json_object_set_new(c->facts, "threads_per_rank", json_integer((json_int_t)config->team));
        json_object_set_new(c->params, "run_as",
                            c->ranks == 1       ? json_string("threads-to-themselves")
                            : pairs == 1        ? json_string("threads")
                            : config->team == 1 ? json_string("processes")
                                                : json_sprintf("%" PRIu64 "-processes", pairs));
    }
    return validate_modes(c);
}

/* Whole pages, so that no two threads write to one cache line. */
static uint64_t round_up(uint64_t bytes) {
    return mb_saturating_add(bytes, PAGE - 1) / PAGE * PAGE;
}

static uint64_t count_stream_bytes(const config_t *config) {
    return round_up(mb_saturating_multiply(config->iterations * config->window, config->size));
}

static size_t count_request_slots(const config_t *config) {
    return round_up(DIRECTIONS * config->window * sizeof(MPI_Request)) / sizeof(MPI_Request);
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    uint64_t for_requests = config->window * BYTES_FOR_EACH_REQUEST;
    needs->threads = config->team;
    needs->bytes = mb_saturating_multiply(
        config->team * (c->ranks == 1 ? DIRECTIONS : 1) * (config->is_partitioned ? 2 : 1),
        mb_saturating_add(count_stream_bytes(config), for_requests));
    needs->largest_tag = config->team - 1;
    needs->communicators = config->comm == COMM_PER_THREAD ? config->team : 1;
}

static bool allocate(const config_t *config, state_t *state, direction_t direction) {
    state->buffers[direction] = aligned_alloc(PAGE, config->team * count_stream_bytes(config));
    if (config->is_partitioned) {
        state->partitions[direction] = calloc(config->team * config->window, config->size);
    }
    return state->buffers[direction] && (!config->is_partitioned || state->partitions[direction]);
}

static void open_partitioned(const mb_case_t *c) {
#ifdef MB_HAVE_NATIVE_PARTITIONED
    const config_t *config = c->config;
    state_t *state = c->state;
    int partitions = (int)(config->team * config->window);
    if (state->partitions[RECEIVING] != NULL) {
        MPI_Precv_init(state->partitions[RECEIVING], partitions, (MPI_Count)config->size, MPI_BYTE,
                       state->peer, 0, mb_case_comms(c)[0], MPI_INFO_NULL,
                       &state->whole[RECEIVING]);
    }
    if (state->partitions[SENDING] != NULL) {
        MPI_Psend_init(state->partitions[SENDING], partitions, (MPI_Count)config->size, MPI_BYTE,
                       state->peer, 0, mb_case_comms(c)[0], MPI_INFO_NULL, &state->whole[SENDING]);
    }
#else
    (void)c;
#endif
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    /* The first half receives, because rank 0 reports and the receivers do the matching. */
    int pairs = c->ranks / 2;
    bool sends = c->rank >= pairs, receives = !sends || c->ranks == 1;
    int peer = sends ? c->rank - pairs : c->rank + pairs;
    mb_case_prime(c, &peer, c->ranks > 1);
    if (!receives) {
        mb_case_receives_only_replies(c);
    }
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        size_t requests = config->team * count_request_slots(config);
        *state = (state_t){.peer = peer,
                           .requests = aligned_alloc(PAGE, requests * sizeof(MPI_Request)),
                           .whole = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    }
    if (!state || !state->requests || (sends && !allocate(config, state, SENDING)) ||
        (receives && !allocate(config, state, RECEIVING))) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    open_partitioned(c);
    return MB_OK;
}

/* A thread's messages are the pieces of one payload, so one out of order shows as wrong data. */
typedef struct {
    char *bytes; /* NULL where this rank has no such stream */
    size_t size;
    uint64_t key;
} stream_t;

static stream_t find_stream(const mb_case_t *c, direction_t direction, int thread) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    char *buffers = state->buffers[direction];
    return (stream_t){
        buffers == NULL ? NULL : buffers + (size_t)thread * count_stream_bytes(config),
        config->iterations * config->window * config->size,
        mb_payload_key(c->round, direction == SENDING ? c->rank : state->peer, thread)};
}

static void prepare(mb_case_t *c) {
#pragma omp parallel num_threads((int)((const config_t *)c->config)->team)
    for (direction_t direction = 0; direction < DIRECTIONS; direction++) {
        stream_t stream = find_stream(c, direction, omp_get_thread_num());
        if (stream.bytes != NULL) {
            (direction == SENDING ? mb_payload_fill : mb_payload_poison)(stream.bytes, stream.size,
                                                                         stream.key);
        }
    }
}

static void run_stream(const mb_case_t *c, int thread) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    const int size = (int)config->size, window = (int)config->window, peer = state->peer;
    MPI_Comm comm = mb_case_comms(c)[config->comm == COMM_PER_THREAD ? thread : 0];
    MPI_Request *requests = state->requests + (size_t)thread * count_request_slots(config);
    char *out = find_stream(c, SENDING, thread).bytes,
         *in = find_stream(c, RECEIVING, thread).bytes;
    for (uint64_t iteration = 0; iteration < config->iterations; iteration++) {
        int count = 0;
        for (int i = 0; in != NULL && i < window; i++, in += size) {
            MPI_Irecv(in, size, MPI_BYTE, peer, thread, comm, &requests[count++]);
        }
        for (int i = 0; out != NULL && i < window; i++, out += size) {
            MPI_Isend(out, size, MPI_BYTE, peer, thread, comm, &requests[count++]);
        }
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        if (in == NULL) {
            MPI_Recv(NULL, 0, MPI_CHAR, peer, thread, comm, MPI_STATUS_IGNORE);
        } else if (out == NULL) {
            MPI_Send(NULL, 0, MPI_CHAR, peer, thread, comm);
        }
        mb_note_progress();
    }
}

/* One thread starts and ends each round, and the others only mark their partitions ready. */
static void run_partitioned_stream(const mb_case_t *c, int thread) {
    const config_t *config = c->config;
    state_t *state = c->state;
    const size_t bytes = config->window * config->size, own = (size_t)thread * bytes;
    char *out = find_stream(c, SENDING, thread).bytes,
         *in = find_stream(c, RECEIVING, thread).bytes;
    for (uint64_t iteration = 0; iteration < config->iterations; iteration++) {
#pragma omp single
        MPI_Startall((out != NULL) + (in != NULL),
                     &state->whole[out != NULL ? SENDING : RECEIVING]);
        if (out != NULL) {
            memcpy(state->partitions[SENDING] + own, out + iteration * bytes, bytes);
#ifdef MB_HAVE_NATIVE_PARTITIONED
            for (int i = 0; i < (int)config->window; i++) {
                MPI_Pready(thread * (int)config->window + i, state->whole[SENDING]);
            }
#endif
        }
#pragma omp barrier
#pragma omp single
        MPI_Waitall(DIRECTIONS, state->whole, MPI_STATUSES_IGNORE);
        if (in != NULL) {
            memcpy(in + iteration * bytes, state->partitions[RECEIVING] + own, bytes);
        }
#pragma omp barrier
        mb_note_progress();
    }
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    double started = 0, seconds = 0;
    mb_match_counts_t counts;
    mb_case_begin_count(c);
#pragma omp parallel num_threads((int)config->team)
    {
#pragma omp barrier
#pragma omp master
        {
            MPI_Barrier(mb_control_comm());
            started = MPI_Wtime();
        }
#pragma omp barrier
        (config->is_partitioned ? run_partitioned_stream : run_stream)(c, omp_get_thread_num());
#pragma omp barrier
#pragma omp master
        seconds = MPI_Wtime() - started;
    }
    mb_case_end_count(c, &counts);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, mb_control_comm());

    double of_each_thread = (double)config->iterations * (double)config->window, items = 0;
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        items += (double)counts.searches[outcome].items;
    }
    double rate = (double)config->threads * of_each_thread / seconds;
    mb_case_sample(c, RATE, rate);
    mb_case_sample(c, BANDWIDTH, rate * (double)config->size / 1e6);
    mb_case_sample(c, ITEMS, items / ((double)config->team * of_each_thread));
}

static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    const state_t *state = c->state;
    for (int thread = 0; state->buffers[RECEIVING] && thread < (int)config->team; thread++) {
        stream_t stream = find_stream(c, RECEIVING, thread);
        size_t damage = mb_payload_find_damage(stream.bytes, stream.size, stream.key);
        if (damage < stream.size) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "thread %d of rank %d got wrong data in message %" PRIu64, thread,
                           c->rank, damage / config->size);
        }
    }
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        for (direction_t direction = 0; direction < DIRECTIONS; direction++) {
            if (state->whole[direction] != MPI_REQUEST_NULL) {
                MPI_Request_free(&state->whole[direction]);
            }
            free(state->buffers[direction]);
            free(state->partitions[direction]);
        }
        free(state->requests);
        free(state);
    }
}

static const mb_benchmark_t tagmatch_rate_mt = {
    .name = "tagmatch_rate_mt",
    .title = "threaded message rate",
    .summary = "Two-sided message rate of threads, or of as many processes.",
    .ranks = "1 or 2 for threads, or twice --threads for processes; the second half sends",
    .threaded = true,
    .trials = "10",
    .warmup = "2",
    .options = options,
    .added_params = added_params,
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
    mb_benchmark_t without_threads = tagmatch_rate_mt;
    without_threads.threaded = false;
    return mb_run_either(&tagmatch_rate_mt, "thread-single", &without_threads, argc, argv);
}
