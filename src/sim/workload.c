#include "sim/workload.h"

#include <stdlib.h>

typedef struct mb_sim_numbered {
    uint64_t major;
    uint32_t minor;
    uint32_t position;
} numbered_t;

bool mb_workload_init(mb_workload_t *workload, uint32_t count) {
    *workload = (mb_workload_t){
        .count = count,
        .queued = calloc(count, sizeof(mb_sim_key_t)),
        .matching = calloc(count, sizeof(mb_sim_key_t)),
        .order = calloc(count, sizeof(uint32_t)),
        .numbered = calloc(count, sizeof(numbered_t)),
        .expected = calloc(count, sizeof(uint32_t)),
    };
    return workload->queued && workload->matching && workload->order && workload->numbered &&
           workload->expected;
}

void mb_workload_release(mb_workload_t *workload) {
    free(workload->queued);
    free(workload->matching);
    free(workload->order);
    free(workload->numbered);
    free(workload->expected);
}

static int compare_numbered(const void *left, const void *right) {
    const numbered_t *a = left;
    const numbered_t *b = right;
    if (a->major != b->major) {
        return a->major < b->major ? -1 : 1;
    }
    if (a->minor != b->minor) {
        return a->minor < b->minor ? -1 : 1;
    }
    return (a->position > b->position) - (a->position < b->position);
}

static void sort_keys(mb_workload_t *workload, const mb_sim_key_t *keys) {
    for (uint32_t i = 0; i < workload->count; i++) {
        workload->numbered[i] =
            (numbered_t){(uint64_t)keys[i].comm << 32 | (uint32_t)keys[i].envelope.source,
                         (uint32_t)keys[i].envelope.tag, i};
    }
    qsort(workload->numbered, workload->count, sizeof(numbered_t), compare_numbered);
}

/* The nth use of a key must take its nth entry. Sorting finds that without any engine's help. */
static void find_expected(mb_workload_t *workload) {
    sort_keys(workload, workload->queued);
    for (uint32_t i = 0; i < workload->count; i++) {
        workload->order[i] = workload->numbered[i].position;
    }
    sort_keys(workload, workload->matching);
    for (uint32_t i = 0; i < workload->count; i++) {
        workload->expected[workload->numbered[i].position] = workload->order[i];
    }
}

static void permute(mb_workload_t *workload, mb_permutation_t order, mb_random_t *random) {
    mb_permutation_fill(workload->order, workload->count, order, random);
    for (uint32_t i = 0; i < workload->count; i++) {
        workload->matching[i] = workload->queued[workload->order[i]];
    }
    find_expected(workload);
}

void mb_workload_fill_random(mb_workload_t *workload, uint32_t comms, uint32_t sources,
                             uint32_t tags, mb_random_t *random) {
    for (mb_sim_key_t *key = workload->queued; key < workload->queued + workload->count; key++) {
        key->comm = mb_random_below(random, comms);
        key->envelope.source = (int32_t)mb_random_below(random, sources);
        key->envelope.tag = (int32_t)mb_random_below(random, tags);
    }
    permute(workload, MB_ORDER_SHUFFLE, random);
}

void mb_workload_fill_strided(mb_workload_t *workload, uint32_t stride, mb_permutation_t order,
                              mb_random_t *random) {
    for (uint32_t i = 0; i < workload->count; i++) {
        workload->queued[i] = (mb_sim_key_t){0, {1, (int32_t)(i * stride)}};
    }
    permute(workload, order, random);
}

static void order_by_thread(mb_workload_t *workload, const mb_stencil_plan_t *plan, bool of_senders,
                            mb_random_t *random, mb_sim_key_t *keys) {
    uint64_t salt = mb_random_next(random);
    for (uint32_t tag = 0; tag < workload->count; tag++) {
        const mb_stencil_message_t *message = &plan->messages[tag];
        uint64_t turn = mb_mix64(salt + (of_senders ? message->sender : message->receiver));
        workload->numbered[tag] = (numbered_t){turn, 0, tag};
    }
    qsort(workload->numbered, workload->count, sizeof(numbered_t), compare_numbered);
    for (uint32_t i = 0; i < workload->count; i++) {
        uint32_t tag = workload->numbered[i].position;
        const int8_t *at = plan->messages[tag].neighbour;
        keys[i] = (mb_sim_key_t){0, {9 * (at[0] + 1) + 3 * (at[1] + 1) + at[2] + 1, (int32_t)tag}};
    }
}

void mb_workload_fill_halo(mb_workload_t *workload, const mb_stencil_plan_t *plan,
                           mb_random_t *random) {
    order_by_thread(workload, plan, false, random, workload->queued);
    order_by_thread(workload, plan, true, random, workload->matching);
    find_expected(workload);
}
