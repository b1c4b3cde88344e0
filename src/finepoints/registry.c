/*
 * From a request handle to its channel. The handle is a generalised request, so no request of the
 * MPI library can equal it. Nodes are reused and never freed, which lets readers go without a lock.
 */
#include <stdlib.h>

#include "finepoints/registry.h"

enum { BUCKET_BITS = 15 };

typedef struct node {
    _Atomic uint64_t key; /* 0 in a node that is free */
    _Atomic(fp_channel_t *) channel;
    struct node *next;
} node_t;

static _Atomic(node_t *) buckets[1 << BUCKET_BITS];
static TAILQ_HEAD(, fp_channel) channels = TAILQ_HEAD_INITIALIZER(channels);

/* A pointer in Open MPI, and an integer in MPICH. */
static uint64_t make_key(MPI_Request handle) {
    return (uint64_t)(uintptr_t)handle;
}

static _Atomic(node_t *) *find_bucket(uint64_t key) {
    return &buckets[key * 0x9e3779b97f4a7c15U >> (64 - BUCKET_BITS)];
}

static node_t *find_node(uint64_t key, uint64_t wanted) {
    node_t *node = atomic_load(find_bucket(key));
    while (node != NULL && atomic_load(&node->key) != wanted) {
        node = node->next;
    }
    return node;
}

fp_channel_t *fp_registry_find(MPI_Request handle) {
    node_t *node = make_key(handle) == 0 ? NULL : find_node(make_key(handle), make_key(handle));
    return node == NULL ? NULL : atomic_load(&node->channel);
}

fp_channel_t *fp_registry_first(void) {
    return TAILQ_FIRST(&channels);
}

static int query_nothing(void *state, MPI_Status *status) {
    (void)state;
    (void)status;
    return MPI_SUCCESS;
}

static int free_nothing(void *state) {
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int is_complete) {
    (void)state;
    (void)is_complete;
    return MPI_SUCCESS;
}

static void release_handle(MPI_Request *handle) {
    MPI_Grequest_complete(*handle);
    fp_onward.Request_free(handle);
}

bool fp_registry_add(fp_channel_t *channel) {
    MPI_Grequest_start(query_nothing, free_nothing, cancel_nothing, NULL, &channel->handle);
    uint64_t key = make_key(channel->handle);
    node_t *node = find_node(key, 0);
    if (node == NULL) {
        node = calloc(1, sizeof *node);
        if (node == NULL) {
            release_handle(&channel->handle);
            return false;
        }
        node->next = atomic_load(find_bucket(key));
        atomic_store(find_bucket(key), node);
    }
    atomic_store(&node->channel, channel);
    atomic_store(&node->key, key);
    TAILQ_INSERT_TAIL(&channels, channel, among_all);
    return true;
}

void fp_registry_remove(fp_channel_t *channel) {
    if (channel->handle != MPI_REQUEST_NULL) {
        TAILQ_REMOVE(&channels, channel, among_all);
        atomic_store(&find_node(make_key(channel->handle), make_key(channel->handle))->key, 0);
        release_handle(&channel->handle);
    }
}
