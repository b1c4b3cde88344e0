/*
 * A model of how a library keeps its two queues. It does not decide which entries match. It is
 * told, and says how many others a search would have examined on the way.
 */
#ifndef MB_CALLS_QUEUES_H
#define MB_CALLS_QUEUES_H

#include "calls/format.h"
#include "match/map.h"

/* The fingerprint's structures. */
typedef enum {
    MB_GLOBAL_LIST,
    MB_PER_COMMUNICATOR_LIST,
    MB_PER_PEER_LIST,
    MB_HASHED,
    MB_INDEXED,
    MB_STRUCTURES
} mb_structure_t;

#define MB_STRUCTURE_NAMES                                                                         \
    { "global-list", "per-communicator-list", "per-peer-list", "hashed", "indexed" }

/* What the programmer could do about a deep queue. */
typedef enum {
    MB_UNCHANGED,
    MB_SPLIT,       /* spread the tags over MB_SPLIT_PARTS communicators */
    MB_RETAG,       /* choose tags that do not collide */
    MB_NO_WILDCARD, /* name the source and tag that each wildcard came to match */
    MB_CHANGES
} mb_change_t;

#define MB_CHANGE_NAMES                                                                            \
    { "", "split", "tags", "wildcard" }

/* A prime, so that tags in steps of 2, 10 or 100 still reach every part. */
enum { MB_SPLIT_PARTS = 17 };

typedef struct {
    mb_structure_t structure;
    uint32_t stride;       /* of a hash: tags this far apart collide. Zero if none do. */
    bool passes_wildcards; /* of a hash */
} mb_queue_model_t;

typedef struct {
    mb_queue_model_t queues[MB_QUEUE_COUNT];
    mb_change_t change;
} mb_model_t;

/* A communicator on one process. It starts with its key and rank, and zeros. */
typedef struct {
    uint64_t key;
    size_t rank;              /* of the process, in the job */
    struct peer_list **peers; /* with unexpected messages, by source */
    size_t peer_count, peer_capacity;
    int32_t last_found_source;
} mb_place_t;

/* A message, a receive or a probe. It must stay where it is while it is queued. */
typedef struct {
    mb_place_t *place;
    mb_envelope_t envelope; /* as it was matched, where that is known */
    uint8_t flags;          /* of its record */
    uint32_t site;          /* the caller's own number for it */
    uint64_t sequence;      /* set when it is queued */
} mb_entry_t;

typedef struct {
    uint64_t depth;
    uint64_t by_wildcard;     /* how much of that only a wildcard made it examine */
    const mb_entry_t *passed; /* one that did not match, drawn at random; NULL if there is none */
} mb_search_t;

typedef struct mb_queues mb_queues_t;

mb_queues_t *mb_queues_create(const mb_model_t *model);
void mb_queues_destroy(mb_queues_t *queues);
void mb_queues_add(mb_queues_t *queues, mb_queue_id_t queue, mb_entry_t *entry);
void mb_queues_remove(mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *entry);

/* `found` is in that queue, or is NULL for a miss. */
mb_search_t mb_queues_search(mb_queues_t *queues, mb_queue_id_t queue, const mb_entry_t *searcher,
                             const mb_entry_t *found);

#endif
