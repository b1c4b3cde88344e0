/*
 * A fixed number of lists, chosen by a hash of source and tag. One bucket is the plain list.
 * Wildcard receives wait in one further list, and walk the whole unexpected queue.
 */
#include <stdlib.h>

#include "match/engines.h"
#include "match/keyed.h"

typedef struct {
    mb_matcher_t base;
    uint32_t count;
    mb_link_t *buckets[MB_QUEUE_COUNT]; /* sentinels; NULL until the first append */
    mb_link_t wildcards;
    uint64_t appended;
} bins_t;

typedef struct {
    mb_match_entry_t entry;
    uint64_t sequence;
    mb_link_t in_bucket;
} binned_t;

static mb_matcher_t *create(const mb_match_config_t *config) {
    bins_t *bins = (bins_t *)mb_matcher_create(sizeof(bins_t), sizeof(binned_t), sizeof(binned_t));
    if (bins != NULL) {
        bins->count = config->bins;
        mb_link_init(&bins->wildcards);
    }
    return (mb_matcher_t *)bins;
}

static void destroy(mb_matcher_t *matcher) {
    for (int id = 0; id < MB_QUEUE_COUNT; id++) {
        free(((bins_t *)matcher)->buckets[id]);
    }
    mb_matcher_destroy(matcher);
}

static bool allocate_buckets(bins_t *bins, mb_queue_id_t id) {
    bins->buckets[id] = calloc(bins->count, sizeof(mb_link_t));
    if (bins->buckets[id] == NULL) {
        return false;
    }
    bins->base.bytes += bins->count * sizeof(mb_link_t);
    for (uint32_t i = 0; i < bins->count; i++) {
        mb_link_init(&bins->buckets[id][i]);
    }
    return true;
}

static mb_link_t *find_bucket(bins_t *bins, mb_queue_id_t id, mb_envelope_t envelope) {
    if (mb_kind_of(envelope) != MB_KIND_EXACT) {
        return &bins->wildcards;
    }
    uint64_t hash = mb_table_hash(mb_table_key(envelope));
    return &bins->buckets[id][hash * bins->count >> 32];
}

static mb_match_entry_t *append(bins_t *bins, mb_queue_id_t id, mb_envelope_t envelope,
                                void *item) {
    if (bins->buckets[id] == NULL && !allocate_buckets(bins, id)) {
        return NULL;
    }
    binned_t *binned = (binned_t *)mb_queue_append(&bins->base, id, envelope, item);
    if (binned != NULL) {
        binned->sequence = bins->appended++;
        mb_link_insert_before(find_bucket(bins, id, envelope), &binned->in_bucket);
    }
    return (mb_match_entry_t *)binned;
}

/* The first entry older than `before` that accepts the key. Equal envelopes accept each other. */
static binned_t *scan_bucket(const mb_link_t *bucket, mb_envelope_t key, uint64_t before,
                             uint32_t *depth) {
    binned_t *found = NULL;
    uint32_t examined = 0;
    for (mb_link_t *link = bucket->next; found == NULL && link != bucket; link = link->next) {
        binned_t *binned = (binned_t *)(void *)((char *)link - offsetof(binned_t, in_bucket));
        examined++;
        if (binned->sequence >= before) {
            break;
        }
        if (mb_match_accepts(binned->entry.envelope, key)) {
            found = binned;
        }
    }
    *depth += examined;
    return found;
}

static binned_t *find_exact(bins_t *bins, mb_queue_id_t id, mb_envelope_t key, uint32_t *depth) {
    *depth = 0;
    return bins->buckets[id] == NULL
               ? NULL
               : scan_bucket(find_bucket(bins, id, key), key, UINT64_MAX, depth);
}

static void *remove_entry(mb_matcher_t *matcher, mb_queue_id_t id, mb_match_entry_t *entry) {
    mb_link_remove(&((binned_t *)entry)->in_bucket);
    return mb_queue_remove(matcher, id, entry);
}

static mb_match_entry_t *prq_append(mb_matcher_t *matcher, mb_envelope_t receive, void *item) {
    return append((bins_t *)matcher, MB_QUEUE_POSTED, receive, item);
}

static void *prq_take(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    bins_t *bins = (bins_t *)matcher;
    binned_t *exact = find_exact(bins, MB_QUEUE_POSTED, message, depth);
    binned_t *older_wildcard =
        scan_bucket(&bins->wildcards, message, exact == NULL ? UINT64_MAX : exact->sequence, depth);
    binned_t *found = older_wildcard != NULL ? older_wildcard : exact;
    return found == NULL ? NULL : remove_entry(matcher, MB_QUEUE_POSTED, &found->entry);
}

static void prq_cancel(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    remove_entry(matcher, MB_QUEUE_POSTED, entry);
}

static mb_match_entry_t *umq_append(mb_matcher_t *matcher, mb_envelope_t message, void *item) {
    return append((bins_t *)matcher, MB_QUEUE_UNEXPECTED, message, item);
}

static mb_match_entry_t *umq_find(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth) {
    if (mb_kind_of(receive) != MB_KIND_EXACT) {
        return mb_queue_scan_all(matcher, MB_QUEUE_UNEXPECTED, receive, depth);
    }
    return (mb_match_entry_t *)find_exact((bins_t *)matcher, MB_QUEUE_UNEXPECTED, receive, depth);
}

static void umq_remove(mb_matcher_t *matcher, mb_match_entry_t *entry) {
    remove_entry(matcher, MB_QUEUE_UNEXPECTED, entry);
}

const mb_match_engine_t mb_match_bins = {
    .name = "bins",
    .create = create,
    .destroy = destroy,
    .prq_append = prq_append,
    .prq_take = prq_take,
    .prq_cancel = prq_cancel,
    .umq_append = umq_append,
    .umq_find = umq_find,
    .umq_remove = umq_remove,
    .foreach = mb_matcher_foreach,
};
