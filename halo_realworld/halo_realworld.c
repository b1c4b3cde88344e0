/* A full halo exchange on a grid of 3x3 or 3x3x3 ranks that does not wrap round. */
#include "halo/halo.h"

enum { GRID_SIDE = 3, NO_RANK = -1 };

static const mb_option_t options[] = {MB_HALO_OPTIONS, {0}};

/*
 * A rank's digits in base 3 are its coordinates, with 0 for the middle, 1 above and 2 below.
 * That makes rank 0, which reports, the centre.
 */
static int find_neighbour(int rank, const int8_t direction[3], int sign) {
    int neighbour = 0;
    for (int axis = 0, weight = 1; axis < 3; axis++, weight *= GRID_SIDE) {
        int digit = rank / weight % GRID_SIDE;
        int coordinate = (digit == 2 ? -1 : digit) + sign * direction[axis];
        if (coordinate < -1 || coordinate > 1) {
            return NO_RANK;
        }
        neighbour += weight * (coordinate == -1 ? 2 : coordinate);
    }
    return neighbour;
}

static mb_status_t validate(mb_case_t *c) {
    MB_TRY(mb_halo_validate(c));
    const mb_halo_config_t *config = c->config;
    json_object_set_new(c->facts, "ranks", json_integer(config->stencil.dimensions == 2 ? 9 : 27));
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_halo_config_t *config = c->config;
    mb_halo_state_needs(c, config->counts.receiver_threads, 2, needs);
    /* Neighbours on the centre's CPU would evict its queue from the caches, and slow each search.
     */
    needs->keeps_rank_0_apart = c->probe == MB_PROBE_TIME;
}

static mb_status_t setup(mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    MB_TRY(mb_halo_setup(c, config->counts.receiver_threads, config->counts.receiver_threads));
    mb_halo_t *halo = c->state;
    for (int tag = 0; tag < (int)halo->plan.counts.messages; tag++) {
        /* Every rank has the same plan, so this one sends the tag to the rank on its other side. */
        const mb_stencil_message_t *message = &halo->plan.messages[tag];
        int source = find_neighbour(c->rank, message->neighbour, 1);
        int target = find_neighbour(c->rank, message->neighbour, -1);
        if (source != NO_RANK) {
            mb_halo_add_transfer(c, &halo->receives, tag, source, message->receiver);
        }
        if (target != NO_RANK) {
            mb_halo_add_transfer(c, &halo->sends, tag, target, message->sender_in_own_process);
        }
    }
    return MB_OK;
}

static const mb_benchmark_t halo_realworld = {
    .name = "halo_realworld",
    .title = "real-world halo",
    .summary = "A full threaded halo exchange, measured at the centre rank.",
    .family = "halo",
    .ranks = "9 for a 2D stencil, 27 for a 3D one",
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
    return mb_run(&halo_realworld, argc, argv);
}
