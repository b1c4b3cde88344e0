/* Two-sided message rate in SMB's four patterns. */
#include <stdlib.h>

#include "matchbench/payload.h"
#include "smb/smb.h"

enum { SINGLE_DIRECTION, PAIR_BASED, PRE_POST, ALL_START };
enum { ITEMS = MB_SMB_METRICS };
enum { TAG = 1, BYTES_FOR_EACH_REQUEST = 1024 };

typedef struct {
    const mb_smb_config_t *config;
    mb_peers_t peers;
    MPI_Comm comm;
    char *sent, *received;
    unsigned char *scratch;
    MPI_Request *requests;
    int started;         /* of the requests */
    mb_status_t earlier; /* of the exchanges before a trial's last */
} state_t;

static const char *const pattern_names[] = {"single-direction", "pair-based", "pre-post",
                                            "all-start", NULL};

typedef struct {
    mb_smb_config_t smb;
    bool checks_each_exchange;
} config_t;

static const mb_option_t options[] = {
    {"verify", MB_OPT_FLAG, offsetof(config_t, checks_each_exchange), .param = "verify",
     .letter = 'v', .traits = {.treatment = true},
     .help = "check the data of every exchange, untimed, and not only of each trial's last"},
    MB_SMB_OPTIONS(pattern_names, "single-direction,pair-based,pre-post,all-start", NULL),
    {0},
};

static const mb_metric_t metrics[] = {
    MB_SMB_RATE_METRICS,
    [ITEMS] = {"items_searched", "items", "posted-queue entries examined for each message",
               .main = true, .needs_probe = MB_PROBE_DEPTH, .title = "entries examined"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    MB_TRY(mb_smb_validate(c));
    mb_smb_ask_for_line(c, "", metrics[MB_SMB_RATE].name);
    return MB_OK;
}

static size_t count_slots(const mb_smb_config_t *config) {
    return mb_smb_count_steps(config) * config->messages;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_smb_config_t *config = c->config;
    needs->bytes = mb_saturating_add(
        2 * count_slots(config) * (config->size + BYTES_FOR_EACH_REQUEST), config->cache);
}

static mb_status_t setup(mb_case_t *c) {
    const mb_smb_config_t *config = c->config;
    size_t slots = count_slots(config);
    state_t *state = c->state = malloc(sizeof *state);
    if (state != NULL) {
        *state = (state_t){
            .config = config,
            .comm = mb_case_comms(c)[0],
            .sent = malloc(slots * config->size + 1),
            .received = malloc(slots * config->size + 1),
            .scratch = calloc(config->cache + 1, 1),
            .requests = calloc(2 * slots, sizeof(MPI_Request)),
        };
        mb_smb_find_peers(config, c->rank, c->ranks, &state->peers);
    }
    bool allocated = state && state->sent && state->received && state->scratch && state->requests;
    return allocated ? MB_OK : MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
}

static uint64_t find_received_key(const mb_case_t *c, size_t slot) {
    const state_t *state = c->state;
    return mb_payload_key(c->round, state->peers.origins[slot / state->config->messages],
                          (int)slot);
}

static void prepare(mb_case_t *c) {
    state_t *state = c->state;
    size_t size = state->config->size;
    for (size_t slot = 0; slot < count_slots(state->config); slot++) {
        mb_payload_fill(state->sent + slot * size, size,
                        mb_payload_key(c->round, c->rank, (int)slot));
        mb_payload_poison(state->received + slot * size, size, find_received_key(c, slot));
    }
}

static void post_receives(state_t *state, int step) {
    size_t size = state->config->size, messages = state->config->messages;
    char *buffer = state->received + (size_t)step * messages * size;
    for (size_t i = 0; step < state->peers.origin_count && i < messages; i++) {
        MPI_Irecv(buffer + i * size, (int)size, MPI_BYTE, state->peers.origins[step], TAG,
                  state->comm, &state->requests[state->started++]);
    }
}

static void start_sends(state_t *state, int step) {
    size_t size = state->config->size, messages = state->config->messages;
    const char *buffer = state->sent + (size_t)step * messages * size;
    for (size_t i = 0; step < state->peers.target_count && i < messages; i++) {
        MPI_Isend(buffer + i * size, (int)size, MPI_BYTE, state->peers.targets[step], TAG,
                  state->comm, &state->requests[state->started++]);
    }
}

static void wait_for_all(state_t *state) {
    MPI_Waitall(state->started, state->requests, MPI_STATUSES_IGNORE);
    state->started = 0;
}

static void exchange(state_t *state, int steps) {
    int pattern = state->config->pattern;
    for (int step = 0; step < steps; step++) {
        if (pattern != PRE_POST) {
            post_receives(state, step);
        }
        start_sends(state, step);
        if (pattern == PAIR_BASED || step == steps - 1) {
            wait_for_all(state);
        }
    }
}

static void sample_depth(mb_case_t *c, const mb_match_counts_t *counts) {
    const state_t *state = c->state;
    const mb_smb_config_t *config = state->config;
    double sums[] = {0,
                     (double)(config->iterations * config->messages) * state->peers.origin_count};
    for (int outcome = MB_POSTED_HIT; outcome <= MB_POSTED_MISS; outcome++) {
        sums[0] += (double)counts->searches[outcome].items;
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, mb_control_comm());
    mb_case_sample(c, ITEMS, sums[0] / sums[1]);
}

static mb_status_t check_received(mb_case_t *c) {
    const state_t *state = c->state;
    size_t size = state->config->size, messages = state->config->messages;
    for (size_t slot = 0; slot < (size_t)state->peers.origin_count * messages; slot++) {
        size_t damage =
            mb_payload_find_damage(state->received + slot * size, size, find_received_key(c, slot));
        if (damage < size) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "rank %d got wrong data from rank %d at byte %zu of message %zu",
                           c->rank, state->peers.origins[slot / messages], damage, slot % messages);
        }
    }
    return MB_OK;
}

static void check_between_exchanges(mb_case_t *c) {
    state_t *state = c->state;
    if (state->earlier == MB_OK) {
        state->earlier = check_received(c);
        prepare(c);
    }
}

static void trial(mb_case_t *c) {
    state_t *state = c->state;
    const mb_smb_config_t *config = state->config;
    int steps = (int)mb_smb_count_steps(config);
    double seconds = 0;
    mb_case_begin_count(c);
    for (uint64_t i = 0; i < config->iterations; i++) {
        if (i > 0 && ((const config_t *)c->config)->checks_each_exchange) {
            check_between_exchanges(c);
        }
        if (config->pattern == PRE_POST) {
            double started = MPI_Wtime();
            for (int step = 0; step < steps; step++) {
                post_receives(state, step);
            }
            seconds += MPI_Wtime() - started;
        }
        mb_smb_clear_caches(config, state->scratch);
        MPI_Barrier(mb_control_comm());
        double started = MPI_Wtime();
        exchange(state, steps);
        seconds += MPI_Wtime() - started;
        mb_note_progress();
    }
    mb_match_counts_t counts;
    mb_case_end_count(c, &counts);
    mb_smb_sample_rates(c, &state->peers, seconds);
    sample_depth(c, &counts);
}

static mb_status_t verify(mb_case_t *c) {
    const state_t *state = c->state;
    return state->earlier != MB_OK ? state->earlier : check_received(c);
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        free(state->sent);
        free(state->received);
        free(state->scratch);
        free(state->requests);
        free(state);
    }
}

static const mb_benchmark_t msgrate = {
    .name = "msgrate",
    .title = "{pattern}",
    .summary = "Two-sided message rate with cold caches, in the patterns of Sandia's SMB.",
    .ranks = "2 or more",
    .trials = "5",
    .warmup = "1",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .reporter = &mb_smb_reporter,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = prepare,
    .trial = trial,
    .verify = verify,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&msgrate, argc, argv);
}
