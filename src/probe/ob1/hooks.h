/*
 * All that the Open MPI patches call. Hooks that take the probe state run under the communicator's
 * matching lock, or before the communicator is visible to other threads.
 *
 * A hook that returns bool returns false where ob1's own queues are in use, so that the caller
 * goes on to its own code.
 */
#ifndef MB_PROBE_OB1_HOOKS_H
#define MB_PROBE_OB1_HOOKS_H

#include "matchbench/counters.h"
#include "matchbench/match.h"
#include "probe/clock.h"
#include "probe/ob1/profile.h"

struct ompi_communicator_t;
struct mca_pml_ob1_recv_frag_t;
struct mca_pml_ob1_recv_request_t;
struct opal_list_t;

enum { MB_CACHE_LINE = 64 };
enum { MB_LEVEL_PROFILED = 4 }; /* a flag beside the level, so that one test skips both */
enum { MB_HINT_NO_ANY_SOURCE = 1, MB_HINT_NO_ANY_TAG = 2, MB_HINT_BOTH = 3 };

/* A member of ob1's state for each communicator. */
typedef struct {
    const mb_match_engine_t *engine; /* NULL for ob1's own queues */
    mb_matcher_t *matcher;
    mb_match_entry_t *found;   /* by the latest search of the unexpected queue */
    mb_match_counts_t *counts; /* NULL until there is something to count */
    uint8_t level;             /* mb_probe_level_t, and MB_LEVEL_PROFILED */
    uint8_t hints;             /* those that the engine relies on */
    const mb_match_engine_t *requested_engine;
    mb_ob1_profile_t profile;
} mb_ob1_probe_t;

typedef struct {
    uint64_t started;
    uint32_t depth;
} mb_ob1_search_t;

/* Registers the MCA parameters and the MPI_T variables. */
void mb_ob1_register(void);

void mb_ob1_attach(struct ompi_communicator_t *comm);
void mb_ob1_detach(mb_ob1_probe_t *probe);

/* For ob1's own queue-length variables. Takes the matching lock itself. */
bool mb_ob1_count_by_peer(struct ompi_communicator_t *comm, mb_queue_id_t queue, unsigned *lengths);

void mb_ob1_dump(mb_ob1_probe_t *probe);

/* Moves the unexpected messages that a revocation drops to `dropped`. */
void mb_ob1_drop_revoked(struct ompi_communicator_t *comm,
                         int (*is_revoked)(struct ompi_communicator_t *,
                                           struct mca_pml_ob1_recv_frag_t *),
                         struct opal_list_t *dropped);

_Noreturn void mb_ob1_out_of_memory(void);
void mb_ob1_allocate_counts(mb_ob1_probe_t *probe);

static inline mb_match_counts_t *mb_ob1_counts(mb_ob1_probe_t *probe) {
    if (__builtin_expect(probe->counts == NULL, 0)) {
        mb_ob1_allocate_counts(probe);
    }
    return probe->counts;
}

/* A profile's work stays out of line, so that it costs the other levels no registers. */
void mb_ob1_profile_arrival(mb_ob1_probe_t *probe, mb_ob1_search_t search, const void *header,
                            const void *segments, size_t segment_count,
                            const struct mca_pml_ob1_recv_request_t *match);
void mb_ob1_profile_receive(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                            const struct mca_pml_ob1_recv_request_t *request,
                            const struct mca_pml_ob1_recv_frag_t *match);

/* These two do nothing without a profile. */
void mb_ob1_profile_early_arrival(mb_ob1_probe_t *probe,
                                  const struct mca_pml_ob1_recv_frag_t *frag);
void mb_ob1_profile_cancel(mb_ob1_probe_t *probe, const struct mca_pml_ob1_recv_request_t *request);

static inline mb_ob1_search_t mb_ob1_search_begin(mb_ob1_probe_t *probe, mb_queue_id_t queue) {
    bool is_timed =
        probe->level >= MB_PROBE_TIME &&
        (probe->level == MB_PROBE_TIME || mb_recorder_draw(&probe->profile.recorder, queue) ||
         (probe->level & MB_PROBE_TIME));
    return (mb_ob1_search_t){is_timed ? mb_clock_read() : 0, 0};
}

static inline void mb_ob1_count_search(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                                       mb_outcome_t outcome) {
    if (probe->level & MB_PROBE_TIME) {
        uint64_t time_ns = mb_clock_ns_since(search.started);
        mb_search_counts_add_time(&mb_ob1_counts(probe)->searches[outcome], time_ns);
    }
    mb_search_counts_add_depth(&mb_ob1_counts(probe)->searches[outcome], search.depth);
}

static inline void mb_ob1_arrival_searched(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                                           const void *header, const void *segments,
                                           size_t segment_count,
                                           const struct mca_pml_ob1_recv_request_t *match) {
    if (probe->level == MB_PROBE_OFF) {
        return;
    }
    if (probe->level < MB_LEVEL_PROFILED) {
        mb_ob1_count_search(probe, search, match != NULL ? MB_POSTED_HIT : MB_POSTED_MISS);
    } else {
        mb_ob1_profile_arrival(probe, search, header, segments, segment_count, match);
    }
}

static inline void mb_ob1_receive_searched(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                                           const struct mca_pml_ob1_recv_request_t *request,
                                           const struct mca_pml_ob1_recv_frag_t *match) {
    if (probe->level == MB_PROBE_OFF) {
        return;
    }
    if (probe->level < MB_LEVEL_PROFILED) {
        mb_ob1_count_search(probe, search, match != NULL ? MB_UNEXPECTED_HIT : MB_UNEXPECTED_MISS);
    } else {
        mb_ob1_profile_receive(probe, search, request, match);
    }
}

static inline void mb_ob1_count_out_of_sequence(mb_ob1_probe_t *probe) {
    if (probe->level & ~MB_LEVEL_PROFILED) {
        mb_ob1_counts(probe)->out_of_sequence++;
    }
}

/* Negative tags are the library's own, and its collectives may use wildcards with them. */
static inline bool mb_ob1_breaks_source_hint(const mb_ob1_probe_t *probe, int source, int tag) {
    return (probe->hints & MB_HINT_NO_ANY_SOURCE) && source == MB_MATCH_ANY && tag >= MB_MATCH_ANY;
}

/* Needs no lock. Leaves the calling function with an MPI error class. */
#define MB_OB1_REFUSE_BROKEN_HINT(comm, source, tag)                                               \
    do {                                                                                           \
        if (__builtin_expect(((source) | (tag)) < 0, 0)) {                                         \
            const mb_ob1_probe_t *hinted = &(comm)->c_pml_comm->probe;                             \
            if (mb_ob1_breaks_source_hint(hinted, source, tag)) {                                  \
                return MPI_ERR_RANK;                                                               \
            }                                                                                      \
            if ((hinted->hints & MB_HINT_NO_ANY_TAG) && (tag) == MB_MATCH_ANY) {                   \
                return MPI_ERR_TAG;                                                                \
            }                                                                                      \
        }                                                                                          \
    } while (0)

static inline bool mb_ob1_post(mb_ob1_probe_t *probe, int source, int tag, void *request,
                               mb_match_entry_t **entry) {
    if (probe->engine == NULL) {
        return false;
    }
    *entry = probe->engine->prq_append(probe->matcher, (mb_envelope_t){source, tag}, request);
    if (*entry == NULL) {
        mb_ob1_out_of_memory();
    }
    return true;
}

/* Only with an engine. The caller clears the entry that the request remembers. */
static inline void *mb_ob1_take_posted(mb_ob1_probe_t *probe, int source, int tag,
                                       size_t request_size, mb_ob1_search_t *search) {
    uint32_t depth; /* a local, so that the caller's search can stay in registers */
    void *request = probe->engine->prq_take(probe->matcher, (mb_envelope_t){source, tag}, &depth);
    search->depth = depth;
    /* An engine never touches the request, and ob1 would now miss its cache lines one by one. */
    for (size_t offset = 0; request != NULL && offset < request_size; offset += MB_CACHE_LINE) {
        __builtin_prefetch((const char *)request + offset, 1);
    }
    return request;
}

static inline bool mb_ob1_cancel(mb_ob1_probe_t *probe, mb_match_entry_t **entry) {
    if (probe->engine == NULL) {
        return false;
    }
    if (*entry != NULL) {
        probe->engine->prq_cancel(probe->matcher, *entry);
        *entry = NULL;
    }
    return true;
}

static inline bool mb_ob1_keep_unexpected(mb_ob1_probe_t *probe, int source, int tag, void *frag) {
    if (probe->engine == NULL) {
        return false;
    }
    if (probe->engine->umq_append(probe->matcher, (mb_envelope_t){source, tag}, frag) == NULL) {
        mb_ob1_out_of_memory();
    }
    return true;
}

/* Only with an engine. */
static inline void *mb_ob1_find_unexpected(mb_ob1_probe_t *probe, int source, int tag,
                                           mb_ob1_search_t *search) {
    uint32_t depth;
    probe->found = probe->engine->umq_find(probe->matcher, (mb_envelope_t){source, tag}, &depth);
    search->depth = depth;
    return probe->found == NULL ? NULL : probe->found->item;
}

static inline bool mb_ob1_remove_found(mb_ob1_probe_t *probe) {
    if (probe->engine == NULL) {
        return false;
    }
    probe->engine->umq_remove(probe->matcher, probe->found);
    return true;
}

#endif
