/*
 * The hints paper's algorithm on plain uthash, with its default Jenkins hash and one malloc for
 * each node. It is a baseline for the simulator: it has no wildcards, cancel or foreach.
 */
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "sim/match_sim.h"

typedef struct node {
    mb_match_entry_t entry;
    struct chain *chain;
    struct node *next, *prev;
} node_t;

typedef struct chain {
    mb_envelope_t key;
    node_t *nodes;
    UT_hash_handle hh;
} chain_t;

typedef struct {
    chain_t *tables[MB_QUEUE_COUNT];
} baseline_t;

static chain_t **table_of(mb_matcher_t *matcher, mb_queue_id_t id) {
    return &((baseline_t *)matcher)->tables[id];
}

static chain_t *find_chain(chain_t **table, mb_envelope_t key) {
    chain_t *chain;
    /* NOLINTNEXTLINE(clang-analyzer-*): it cannot follow uthash's byte-wise hash */
    HASH_FIND(hh, *table, &key, sizeof key, chain);
    return chain;
}

static mb_match_entry_t *append(chain_t **table, mb_envelope_t key, void *item) {
    chain_t *chain = find_chain(table, key);
    node_t *node = malloc(sizeof *node);
    if (node != NULL && chain == NULL) {
        chain = malloc(sizeof *chain);
        if (chain != NULL) {
            chain->key = key;
            chain->nodes = NULL;
            /* NOLINTNEXTLINE(clang-analyzer-*,bugprone-sizeof-expression) */
            HASH_ADD(hh, *table, key, sizeof key, chain);
        }
    }
    if (node == NULL || chain == NULL) {
        free(node);
        return NULL;
    }
    node->entry.envelope = key;
    node->entry.item = item;
    node->chain = chain;
    DL_APPEND(chain->nodes, node);
    return &node->entry;
}

static void *remove_node(chain_t **table, node_t *node) {
    chain_t *chain = node->chain;
    void *item = node->entry.item;
    DL_DELETE(chain->nodes, node); /* NOLINT(clang-analyzer-*) */
    free(node);
    if (chain->nodes == NULL) {
        HASH_DEL(*table, chain); /* NOLINT(clang-analyzer-*) */
        free(chain);
    }
    return item;
}

static mb_matcher_t *create(const mb_match_config_t *config) {
    (void)config;
    baseline_t *baseline = calloc(1, sizeof *baseline);
    return (mb_matcher_t *)baseline;
}

static void destroy(mb_matcher_t *matcher) {
    for (mb_queue_id_t id = 0; id < MB_QUEUE_COUNT; id++) {
        chain_t **table = table_of(matcher, id);
        while (*table != NULL) {
            remove_node(table, (*table)->nodes); /* NOLINT(clang-analyzer-*) */
        }
    }
    free(matcher);
}

static mb_match_entry_t *prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item) {
    return append(table_of(matcher, MB_QUEUE_POSTED), receive, item);
}

static void *prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    chain_t **table = table_of(matcher, MB_QUEUE_POSTED);
    chain_t *chain = find_chain(table, message);
    *depth = 0;
    return chain == NULL ? NULL : remove_node(table, chain->nodes);
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    return append(table_of(matcher, MB_QUEUE_UNEXPECTED), message, item);
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    chain_t *chain = find_chain(table_of(matcher, MB_QUEUE_UNEXPECTED), receive);
    *depth = 0;
    return chain == NULL ? NULL : &chain->nodes->entry;
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    remove_node(table_of(matcher, MB_QUEUE_UNEXPECTED), (node_t *)entry);
}

const mb_match_engine_t mb_sim_uthash = {
    .name = "uthash",
    .create = create,
    .destroy = destroy,
    .prq_append = prq_append,
    .prq_take = prq_take,
    .umq_append = umq_append,
    .umq_find = umq_find,
    .umq_remove = umq_remove,
};
