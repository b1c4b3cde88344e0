/*
 * A skeleton for a benchmark of your own: copy this folder, rename the program and replace the
 * measurement, which here is a ping-pong between two ranks.
 *
 * You write a descriptor (at the end of this file) and the steps that it names. The harness gives
 * you parsing, --help, --describe, --plan, warm-up, the watchdog, the table and the JSON records.
 * For each case, which is one combination of the options' values, every rank calls
 *
 *     validate, state_needs, setup, { prepare, trial, verify } for each round, finish, teardown
 *
 * from its main thread. Build with the CMakeLists.txt beside this file, or with
 *
 *     $(pkg-config --variable=mpicc matchbench) -O2 -o skeleton skeleton.c \
 *         $(pkg-config --cflags --libs matchbench)
 */
#include <limits.h>
#include <stdlib.h>

#include <matchbench/benchmark_mpi.h>
#include <matchbench/payload.h>

enum { RANKS = 2, TAG = 0 };

/* One case's option values. The harness fills it, and the steps see it as c->config. */
typedef struct {
    uint64_t size;
    uint64_t iterations;
} config_t;

/* Whatever a case needs between setup and teardown, kept in c->state. */
typedef struct {
    char *sent;
    char *received;
    uint64_t rounds_verified;
} state_t;

/*
 * Each option has a name, a type, the place of its field and a default as it would be typed.
 *
 * An option with a `param` identifies a case: it takes a list, and it is recorded in the case's
 * "params". Its `traits` tell comparisons and reports what it means:
 *
 *     axis           draw figures with it on the x axis
 *     title          its name in those figures
 *     treatment      it is what a comparison is about, so two sides may differ in it
 *     plain          the value that labels leave out; give one to a param that you add later,
 *                    and older results still match
 *     alongside      curves that differ in it belong in one figure
 *     apart_on       curves that differ in it never share a figure with that x axis ("*": any)
 *     order_by       the fact that orders its values on an axis, where they are not numbers
 *     in_curve_name  mb_case_name_curve already says it
 *
 * An option without a `param` is a setting: it takes one value, and does not name the case.
 */
static const mb_option_t options[] = {
    {"size", MB_OPT_SIZE, offsetof(config_t, size), "8,1K,64K", .param = "size", .min = 1,
     .max = INT_MAX, .traits = {.axis = true, .title = "message size"},
     .help = "bytes in each message"},
    {"iterations", MB_OPT_COUNT, offsetof(config_t, iterations), "100", .min = 1,
     .help = "round trips in each trial"},
    {0},
};

/*
 * Each metric has a name, a unit and a line of help, and then:
 *
 *     title             a few words for figures and tables
 *     higher_is_better  otherwise lower is
 *     main              a headline figure; comparisons give it a verdict unless it is a "ratio"
 *     gate              MB_GATE_ALWAYS or MB_GATE_NEVER overrules that
 *     floor             a change smaller than this, in its own unit, does not matter
 *     plotted           draw it even without a verdict
 *     ideal_fact        the fact that holds its best possible value, drawn as a reference
 *     needs_probe       it is marked unavailable, and never zero, below this level of the probe
 *     from_replay       what the driver puts in its place, labelled simulated, with no probe
 *     simulated         it comes from a model, and not from the machine
 */
enum { LATENCY, ITEMS };

static const mb_metric_t metrics[] = {
    [LATENCY] = {"latency_us", "us", "half the mean round trip", .title = "latency", .main = true},
    [ITEMS] = {"items_searched", "items", "posted-queue entries examined for each message",
               .title = "entries examined", .needs_probe = MB_PROBE_DEPTH},
    {0},
};

/*
 * Refuses a case that makes no sense, and states the facts that follow from its params. It runs
 * several times, and under --plan too, so it makes no MPI call and allocates nothing. c->ranks is
 * 0 until the number is known.
 *
 * The fact "ranks" makes the harness refuse any other number. Where any number will do, call
 * mb_case_name_ranks instead.
 */
static mb_status_t validate(mb_case_t *c) {
    const config_t *config = c->config;
    uint64_t bytes = mb_saturating_multiply(RANKS * config->size, config->iterations);
    if (bytes > INT64_MAX) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--size and --iterations pass 2^63 - 1 bytes");
    }
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    json_object_set_new(c->facts, "bytes_in_trial", json_integer((json_int_t)bytes));
    return MB_OK;
}

/*
 * What the rank c->rank needs, so that a sweep which cannot fit is refused before it starts. It
 * makes no MPI call either. `needs` arrives with one thread and one communicator.
 */
static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    needs->bytes = 2 * config->size;
    needs->largest_tag = TAG;
}

/* Allocates. It may fail on one rank alone, so it must not wait for another. */
static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state = calloc(1, sizeof *state);
    if (state != NULL) {
        state->sent = malloc(config->size);
        state->received = malloc(config->size);
    }
    if (state == NULL || state->sent == NULL || state->received == NULL) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    return MB_OK;
}

static int find_peer(const mb_case_t *c) {
    return 1 - c->rank;
}

/* Optional: untimed work before each round. New contents keep old data from passing the check. */
static void prepare(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    mb_payload_fill(state->sent, config->size, mb_payload_key(c->round, c->rank, TAG));
    mb_payload_poison(state->received, config->size, mb_payload_key(c->round, find_peer(c), TAG));
}

/*
 * One round. It does its own timing and gives one sample of each metric. The harness keeps those of
 * rank 0, and drops those of the warm-up.
 *
 * Measured traffic goes on mb_case_comms, which has the case's engine and hints. Barriers and
 * reductions go on mb_control_comm, where they stay out of the measured queues.
 */
static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    MPI_Comm comm = mb_case_comms(c)[0];
    int size = (int)config->size, peer = find_peer(c);

    mb_case_begin_count(c);
    MPI_Barrier(mb_control_comm());
    double started = MPI_Wtime();
    for (uint64_t i = 0; i < config->iterations; i++) {
        if (c->rank == 0) {
            MPI_Send(state->sent, size, MPI_BYTE, peer, TAG, comm);
            MPI_Recv(state->received, size, MPI_BYTE, peer, TAG, comm, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(state->received, size, MPI_BYTE, peer, TAG, comm, MPI_STATUS_IGNORE);
            MPI_Send(state->sent, size, MPI_BYTE, peer, TAG, comm);
        }
        mb_note_progress(); /* so that the watchdog can tell a long trial from a hang */
    }
    double seconds = MPI_Wtime() - started;
    mb_match_counts_t counts;
    mb_case_end_count(c, &counts);

    double iterations = (double)config->iterations;
    uint64_t items = counts.searches[MB_POSTED_HIT].items + counts.searches[MB_POSTED_MISS].items;
    mb_case_sample(c, LATENCY, 1e6 * seconds / (2 * iterations));
    mb_case_sample(c, ITEMS, (double)items / iterations);
}

/*
 * After every round, outside the timing; here it checks the round's last message. A failure on any
 * rank fails the case, which then has no figures at all.
 */
static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    uint64_t key = mb_payload_key(c->round, find_peer(c), TAG);
    size_t damage = mb_payload_find_damage(state->received, config->size, key);
    if (damage < config->size) {
        return MB_FAIL(&c->error, MB_FAILED, "rank %d received wrong data at byte %zu", c->rank,
                       damage);
    }
    state->rounds_verified++;
    return MB_OK;
}

/* Optional: after the last round, for a last check, mb_case_warn, or a note of what was seen. */
static mb_status_t finish(mb_case_t *c) {
    const state_t *state = c->state;
    json_object_set_new(c->observed, "rounds_verified",
                        json_integer((json_int_t)state->rounds_verified));
    return MB_OK;
}

/* Runs even where setup has failed half-way. */
static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        free(state->sent);
        free(state->received);
        free(state);
    }
}

/*
 * Fields that this program leaves at zero:
 *
 *     threaded      ask for MPI_THREAD_MULTIPLE; with `serialises`, cope with less
 *     without_mpi   one process that never starts MPI
 *     across_hosts  warn where ranks share a host
 *     usual_ranks   how many to start where nothing else says; 2 unless set
 *     engine        the matching engine that is the default under the probe
 *     family        programs with the same family share their figures
 *     baseline      the yardstick of its family, whose curves are dashed
 *     added_params  the traits of params that a step adds to c->params
 *     plan          a step that gives rows for --plan to show
 *     reporter      prints the records in place of the standard table
 *     runtime       a second library to start beside MPI, such as OpenSHMEM
 */
static const mb_benchmark_t skeleton = {
    .name = "skeleton",
    .summary = "Ping-pong latency, as a pattern for your own benchmark.",
    .ranks = "2", /* in words, for --help */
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
    .finish = finish,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&skeleton, argc, argv);
}
