/* Finds out how this MPI matches, from timing alone. It needs no probe and no source. */
#include <stdlib.h>
#include <strings.h>

#include "findings.h"
#include "sampling/libraries.h"

enum { RANKS = 2, LARGEST_SIZE = 16384, BYTES_FOR_EACH_ENTRY = 3072, LEAST_TAG_BOUND = 32767 };

typedef struct {
    uint64_t size;
    double seconds;
} config_t;

typedef struct {
    mb_test_queue_t queue;
    mb_survey_t surveys[MB_QUEUES];
} state_t;

static const mb_option_t options[] = {
    {"size", MB_OPT_SIZE, offsetof(config_t, size), "1K", .param = "size", .traits = {.axis = true},
     .min = 1, .max = LARGEST_SIZE,
     .help = "bytes of each posted receive; a card takes none that is small"},
    {"seconds", MB_OPT_REAL, offsetof(config_t, seconds), "24", .min = 1, .max = 3600,
     .help = "time after which whatever is not settled stays unknown"},
    {0},
};

/* Most costs are next to nothing, and a ratio of two such would give a verdict on noise. */
#define COST(name, entries)                                                                        \
    {                                                                                              \
        name "_ns", "ns", "for each of 1,024 " entries, .title = "cost of " entries, .main = true, \
                                                        .gate = MB_GATE_NEVER                      \
    }

/* By queue, and then in the order of mb_entry_kind_t. */
static const mb_metric_t metrics[] = {
    COST("posted_other_tags", "receives of other tags"),
    COST("posted_colliding_tags", "receives of colliding tags"),
    COST("posted_other_sources", "receives from another source"),
    COST("posted_other_communicators", "receives on another communicator"),
    COST("posted_wildcards", "receives from any source"),
    COST("posted_any_tag", "receives of any tag from another source"),
    COST("unexpected_other_tags", "messages of other tags"),
    COST("unexpected_colliding_tags", "messages of colliding tags"),
    COST("unexpected_other_sources", "messages from another source"),
    COST("unexpected_other_communicators", "messages on another communicator"),
    COST("unexpected_wildcards", "messages before a receive from any source"),
    COST("unexpected_any_tag", "another source's messages before a receive of any tag"),
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    if (c->hints) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "--hints forbids the wildcards that this tries");
    }
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const config_t *config = c->config;
    needs->bytes = MB_LAST_DEPTH * (config->size + BYTES_FOR_EACH_ENTRY);
    needs->largest_tag = LEAST_TAG_BOUND;
    needs->communicators = 2;
}

/* In its default mode, a Slingshot card ends a job that posts more than some 15,000 receives. */
static bool has_bounded_queues(void) {
    const char *mode = getenv("FI_CXI_RX_MATCH_MODE");
    if (mode == NULL) {
        return mb_has_slingshot_card();
    }
    return strcasecmp(mode, "hybrid") != 0 && strcasecmp(mode, "software") != 0;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    int peer = 1 - c->rank;
    mb_case_prime(c, &peer, 1);
    state_t *state = c->state = calloc(1, sizeof *state);
    if (state == NULL ||
        !mb_test_queue_create(&state->queue, mb_case_comms(c), (int)config->size)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    state->queue.depths = has_bounded_queues() ? MB_DEPTHS_WITHIN_A_CARD : MB_DEPTHS;
    return MB_OK;
}

static void sample_costs(mb_case_t *c, const mb_survey_t *survey, int first_metric) {
    for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
        const mb_curve_t *curve = &survey->curves[kind];
        if (survey->passing[kind] == MB_PASSING_UNKNOWN) {
            mb_case_set_unavailable(c, first_metric + kind,
                                    "its times were too noisy, or ran past --seconds");
        } else if (curve->behind[MB_USUAL_STEP].ns == 0) {
            mb_case_set_unavailable(c, first_metric + kind, "no tags collide more than others");
        } else {
            mb_case_sample(c, first_metric + kind, mb_curve_cost(curve, MB_USUAL_STEP));
        }
    }
}

static void trial(mb_case_t *c) {
    const config_t *config = c->config;
    state_t *state = c->state;
    if (c->rank != 0) {
        mb_test_queue_serve(&state->queue);
        return;
    }
    for (int queue = 0; queue < MB_QUEUES; queue++) {
        mb_survey_queue(&state->queue, queue == MB_UNEXPECTED, config->seconds / MB_QUEUES,
                        &state->surveys[queue]);
        sample_costs(c, &state->surveys[queue], queue * MB_ENTRY_KINDS);
        if (mb_survey_was_paused(&state->surveys[queue])) {
            mb_case_warn(c, "another process took the CPU, so the costs and cliffs of deeper "
                            "queues are left out");
        }
    }
    mb_test_queue_dismiss();
}

static mb_status_t verify(mb_case_t *c) {
    const state_t *state = c->state;
    if (state->queue.saw_wrong_data) {
        return MB_FAIL(&c->error, MB_FAILED, "a timed message arrived with wrong data");
    }
    return MB_OK;
}

static mb_status_t finish(mb_case_t *c) {
    const state_t *state = c->state;
    mb_findings_record(state->surveys, c->observed);
    char *stack = mb_libraries_describe_stack();
    json_object_set_new(c->observed, "stack", json_string(stack));
    free(stack);
    return MB_OK;
}

static void teardown(mb_case_t *c) {
    state_t *state = c->state;
    if (state != NULL) {
        mb_test_queue_release(&state->queue);
        free(state);
    }
}

static const mb_benchmark_t tagmatch_fingerprint = {
    .name = "tagmatch_fingerprint",
    .summary = "Which entries a search of this MPI's queues has to pass, found by timing alone.",
    .ranks = "2",
    .trials = "1",
    .warmup = "0",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = metrics,
    .reporter = &mb_findings_reporter,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .trial = trial,
    .verify = verify,
    .finish = finish,
    .teardown = teardown,
};

int main(int argc, char **argv) {
    return mb_run(&tagmatch_fingerprint, argc, argv);
}
