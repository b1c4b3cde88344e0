/* Who talks to whom in SMB's patterns, and how their rates are counted. */
#include <inttypes.h>

#include "smb/smb.h"

enum { USUAL_PEERS = 6, CACHE_LINE = 64 };

uint64_t mb_smb_count_steps(const mb_smb_config_t *config) {
    return config->pattern == MB_SMB_SINGLE_DIRECTION ? 1 : config->peers;
}

mb_status_t mb_smb_validate(mb_case_t *c) {
    mb_smb_config_t *config = c->config;
    uint64_t nodes = (uint64_t)c->ranks / config->ranks_per_node;
    if (c->ranks == 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "needs at least 2 ranks, but has 1; start it with mpirun -np 2");
    }
    if (config->peers == 0) {
        config->peers = nodes > 1 && nodes <= USUAL_PEERS ? nodes - 1
                        : nodes == 1                      ? 1
                                                          : USUAL_PEERS;
    }
    mb_case_name_ranks(c);
    json_object_set_new(c->params, "peers", json_integer((json_int_t)config->peers));
    if (c->ranks != 0 && config->pattern != MB_SMB_SINGLE_DIRECTION && nodes <= config->peers) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "%" PRIu64 " peers, %" PRIu64 " ranks apart, need at least %" PRIu64
                       " ranks, but there are %d",
                       config->peers, config->ranks_per_node,
                       (config->peers + 1) * config->ranks_per_node, c->ranks);
    }
    uint64_t messages = mb_smb_count_steps(config) * config->messages;
    if (messages > INT32_MAX / 2 ||
        mb_saturating_multiply(messages * config->size, config->iterations) > INT64_MAX) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "peers, messages, size and iterations overflow: the limits are 2^30 - 1 "
                       "messages in an exchange and 2^63 - 1 bytes in a trial");
    }
    json_object_set_new(c->facts, "messages_in_exchange", json_integer((json_int_t)messages));
    return MB_OK;
}

void mb_smb_find_peers(const mb_smb_config_t *config, int rank, int ranks, mb_peers_t *peers) {
    if (config->pattern == MB_SMB_SINGLE_DIRECTION) {
        int half = ranks / 2; /* an odd rank out sits idle */
        peers->target_count = rank < half;
        peers->origin_count = rank >= half && rank < 2 * half;
        peers->targets[0] = rank + half;
        peers->origins[0] = rank - half;
        return;
    }
    int count = peers->target_count = peers->origin_count = (int)config->peers;
    for (int step = 0; step < count; step++) {
        int nodes_away = count - count / 2 - step;
        int distance = (nodes_away > 0 ? nodes_away : nodes_away - 1) * (int)config->ranks_per_node;
        peers->targets[step] = (rank + ranks + distance) % ranks;
        peers->origins[step] = (rank + ranks - distance) % ranks;
    }
}

/* Not memset, whose streaming stores go round the caches. */
void mb_smb_clear_caches(const mb_smb_config_t *config, unsigned char *scratch) {
    for (uint64_t at = 0, end = config->cache; at < end; at += CACHE_LINE) {
        scratch[at]++;
    }
}

void mb_smb_sample_rates(mb_case_t *c, const mb_peers_t *peers, double seconds) {
    const mb_smb_config_t *config = c->config;
    bool takes_part = peers->target_count + peers->origin_count > 0;
    double sums[] = {takes_part ? seconds : 0, takes_part, peers->target_count};
    MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_DOUBLE, MPI_SUM, mb_control_comm());
    double for_each_peer = (double)(config->iterations * config->messages) / (sums[0] / sums[1]);
    mb_case_sample(c, MB_SMB_RATE, for_each_peer * (peers->target_count + peers->origin_count));
    mb_case_sample(c, MB_SMB_JOB_RATE, for_each_peer * sums[2]);
}
