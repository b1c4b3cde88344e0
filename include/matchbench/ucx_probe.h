/*
 * The one symbol that a UCX with the matchbench patch exports. UCX's queues belong to a worker and
 * have no MPI_T, so a reader finds this structure with dlsym and says what to count.
 *
 * UCX writes the counts under its worker's lock. Read a context's counts, and change its entry,
 * only while that context has no traffic.
 */
#ifndef MATCHBENCH_UCX_PROBE_H
#define MATCHBENCH_UCX_PROBE_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/counters.h"

#define MB_UCX_PROBE_SYMBOL "ucp_matchbench_probe"
#define MB_UCX_PROBE_VERSION 4
#define MB_UCX_ENGINE "auto" /* the only one */
#define MB_UCX_ONE_BUCKET_VARIABLE "MATCHBENCH_UCX_ONE_BUCKET"

typedef struct {
    /* Set by UCX. */
    uint32_t version;
    bool one_bucket;
    bool offload_activated;
    uint64_t hardware_matches;   /* of every context */
    uint64_t latest_receive_tag; /* kept only while by_context is set */
    /* Likewise: where that receive's worker counts the messages of its context that it matches in
     * software. The count wraps round. */
    const uint32_t *latest_arrivals;
    /* Starts the clock, and returns what timing a search of no length would give, in ns. */
    uint64_t (*prepare_clock)(void);

    /* Set by the reader, who owns the tables and their counts. */
    bool timed;
    uint64_t context_mask;          /* the low bits of a tag that name its communicator */
    mb_match_counts_t **by_context; /* see mb_ucx_count_into */
    mb_match_tally_t *
        *tally_by_context; /* for the card's matches; a NULL table or entry has none */

    /* From the environment at first. A reader may change it, for all communicators at once. */
    bool wants_engine;
    const char *why_no_engine; /* set by UCX, where its own matching has had to take over */

    /* How many things need more than UCX's own search. While it is 0, the hooks test only this. */
    uint16_t detours;
} mb_ucx_probe_t;

/* Atomic, because each worker has a lock of its own. */
static inline void mb_ucx_add_detours(mb_ucx_probe_t *probe, int change) {
    __atomic_fetch_add(&probe->detours, (uint16_t)change, __ATOMIC_RELAXED);
}

/* A NULL table or entry counts nothing. */
static inline void mb_ucx_count_into(mb_ucx_probe_t *probe, mb_match_counts_t **by_context) {
    mb_ucx_add_detours(probe, (by_context != NULL) - (probe->by_context != NULL));
    probe->by_context = by_context;
}

static inline bool mb_ucx_uses_engine(const mb_ucx_probe_t *probe) {
    return probe->wants_engine && probe->why_no_engine == NULL;
}

static inline const char *mb_ucx_name_engine(const mb_ucx_probe_t *probe) {
    return mb_ucx_uses_engine(probe) ? MB_UCX_ENGINE : probe->one_bucket ? "one-bucket" : "stock";
}

/* The paper's baseline. It is fixed when UCX loads, because entries cannot change buckets. */
static inline bool mb_ucx_wants_one_bucket(void) {
    const char *value = getenv(MB_UCX_ONE_BUCKET_VARIABLE);
    return value != NULL && value[0] != '\0' &&
           (strchr("1yYtT", value[0]) != NULL || strcmp(value, "on") == 0);
}

#endif
