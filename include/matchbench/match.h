/*
 * Matching engines: the posted-receive queue (PRQ) and the unexpected-message queue (UMQ) of one
 * communicator, behind one table of operations.
 *
 * Order    A search returns the oldest entry that matches, whatever wildcards are involved.
 * Tags     Negative tags other than MB_MATCH_ANY belong to the MPI library. A receive for any tag
 *          does not match them.
 * Depth    A search stores the number of entries that it examined: 1 for a hit at the head.
 * Memory   A matcher owns its entries and never the items. It allocates nothing for a queue until
 *          the first append. A queue that empties keeps room for about 16,000 entries at most.
 * Threads  None of this locks. The caller serialises all calls on one matcher.
 * Errors   create and the appends return NULL when memory runs out, and change nothing.
 */
#ifndef MATCHBENCH_MATCH_H
#define MATCHBENCH_MATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MB_MATCH_ANY (-1)
#define MB_MATCH_DEFAULT_BINS 1021
#define MB_MATCH_MAX_BINS (1 << 24)

typedef enum { MB_QUEUE_POSTED, MB_QUEUE_UNEXPECTED, MB_QUEUE_COUNT } mb_queue_id_t;

typedef struct {
    int32_t source;
    int32_t tag;
} mb_envelope_t;

typedef struct mb_link {
    struct mb_link *next;
    struct mb_link *prev;
} mb_link_t;

/* Valid from its append until it is taken, cancelled or removed. Callers only read it. */
typedef struct {
    mb_link_t order;
    mb_envelope_t envelope;
    void *item;
} mb_match_entry_t;

typedef struct {
    uint32_t bins; /* buckets of the bins engine, 1 to MB_MATCH_MAX_BINS */
} mb_match_config_t;

typedef struct mb_matcher mb_matcher_t;

/* May cancel or remove the entry that it is given, and no other. */
typedef void (*mb_match_visitor_t)(mb_match_entry_t *entry, void *context);

typedef struct {
    const char *name;
    /* Fast only where the program has promised to use no wildcards. */
    bool needs_hints;
    mb_matcher_t *(*create)(const mb_match_config_t *config);
    void (*destroy)(mb_matcher_t *matcher);
    mb_match_entry_t *(*prq_append)(mb_matcher_t *matcher, mb_envelope_t receive, void *item);
    /* Removes the oldest receive that accepts the message and returns its item, or NULL. */
    void *(*prq_take)(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth);
    void (*prq_cancel)(mb_matcher_t *matcher, mb_match_entry_t *entry);
    mb_match_entry_t *(*umq_append)(mb_matcher_t *matcher, mb_envelope_t message, void *item);
    /* Leaves the message in place, because a probe only looks. */
    mb_match_entry_t *(*umq_find)(mb_matcher_t *matcher, mb_envelope_t receive, uint32_t *depth);
    void (*umq_remove)(mb_matcher_t *matcher, mb_match_entry_t *entry);
    /* Visits one queue, oldest first. */
    void (*foreach)(mb_matcher_t *matcher, mb_queue_id_t queue, mb_match_visitor_t visit,
                    void *context);
} mb_match_engine_t;

/* Every engine, ended by NULL. */
extern const mb_match_engine_t *const mb_match_engines[];

/* NULL for an unknown name. */
const mb_match_engine_t *mb_match_find_engine(const char *name);

/* Heap bytes that the matcher holds. */
size_t mb_match_count_bytes(const mb_matcher_t *matcher);

static inline bool mb_match_accepts(mb_envelope_t receive, mb_envelope_t message) {
    return (receive.tag == message.tag || (receive.tag == MB_MATCH_ANY && message.tag >= 0)) &&
           (receive.source == message.source || receive.source == MB_MATCH_ANY);
}

#endif
