/* Rank 0 is the centre process of a halo exchange. Rank 1 stands in for all its neighbours. */
#include "halo/halo.h"

enum { RECEIVER, SENDER, RANKS };

static const char *const order_names[] = {"race", "ideal", "reverse", "shuffle", NULL};

static const mb_option_t options[] = {
    MB_HALO_OPTIONS,
    {"order", MB_OPT_CHOICE, MB_HALO_FIELD(order), "race", .param = "order", .choices = order_names,
     .traits = {.plain = "race", .alongside = true},
     .help = "threads run freely, or send in the order of posting, against it, or shuffled"},
    {0},
};

static mb_status_t validate(mb_case_t *c) {
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    const mb_halo_config_t *config = c->config;
    if (config->comm == MB_HALO_PER_NEIGHBOUR) {
        /* Its communicators stand in for the ranks of a real exchange, which has only one. */
        json_object_set_new(c->facts, "emulates",
                            json_pack("{ss}", "comm", mb_halo_comm_names[MB_HALO_SHARED]));
    }
    return mb_halo_validate(c);
}

static uint64_t count_threads(const mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    return c->rank == RECEIVER ? config->counts.receiver_threads : config->counts.sender_threads;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    mb_halo_state_needs(c, count_threads(c), 1, needs);
}

static mb_status_t setup(mb_case_t *c) {
    bool receives = c->rank == RECEIVER;
    MB_TRY(mb_halo_setup(c, receives ? count_threads(c) : 0, receives ? 0 : count_threads(c)));
    mb_halo_t *halo = c->state;
    for (int tag = 0; tag < (int)halo->plan.counts.messages; tag++) {
        const mb_stencil_message_t *message = &halo->plan.messages[tag];
        if (receives) {
            mb_halo_add_transfer(c, &halo->receives, tag, SENDER, message->receiver);
        } else {
            mb_halo_add_transfer(c, &halo->sends, tag, RECEIVER, message->sender);
        }
    }
    return MB_OK;
}

static const mb_benchmark_t halo_lowcost = {
    .name = "halo_lowcost",
    .title = "low-cost halo",
    .summary = "A threaded halo exchange, emulated on two ranks, with the depth of its searches.",
    .family = "halo",
    .ranks = "2",
    .threaded = true,
    .across_hosts = true,
    .engine = "list",
    .trials = "20",
    .warmup = "2",
    .options = options,
    .config_size = sizeof(mb_halo_config_t),
    .metrics = mb_halo_metrics,
    .validate = validate,
    .state_needs = state_needs,
    .plan = mb_halo_plan,
    .setup = setup,
    .prepare = mb_halo_prepare,
    .trial = mb_halo_trial,
    .verify = mb_halo_verify,
    .teardown = mb_halo_teardown,
};

int main(int argc, char **argv) {
    return mb_run(&halo_lowcost, argc, argv);
}
