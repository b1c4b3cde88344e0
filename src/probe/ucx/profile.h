/*
 * A profile from inside UCX, of the worker of Open MPI's pml ucx. UCX knows a communicator only as
 * the context in the low bits of each tag, so a profile has a row for each context.
 */
#ifndef MB_PROBE_UCX_PROFILE_H
#define MB_PROBE_UCX_PROFILE_H

#include "probe/recorder.h"

typedef struct {
    mb_recorder_t recorder;
    uint64_t receives_and_probes;
    /* The search of a probe that has not yet decided whether it takes the message. */
    mb_event_t probe;
    uint32_t probe_depth;
} mb_ucx_context_t;

/* Those of the worker whose searches are counted, or NULL. */
extern const void *mb_ucx_profiled_queues __attribute__((visibility("hidden")));

#pragma GCC visibility push(hidden)

/* The life of every worker. `sender_mask` is the tag_sender_mask that it was made with. */
void mb_ucx_worker_created(const void *queues, uint64_t sender_mask);
void mb_ucx_profile_note_connection(const void *queues);
void mb_ucx_worker_destroyed(const void *queues);

/* The engine in effect has changed. */
void mb_ucx_profile_note_engine(void);

/* NULL where the context has no row. */
mb_ucx_context_t *mb_ucx_profile_find(uint64_t tag);

void mb_ucx_profile_arrival(mb_ucx_context_t *context, uint32_t depth, uint64_t tag, bool hit);
void mb_ucx_profile_receive(mb_ucx_context_t *context, uint32_t depth, uint64_t tag, uint64_t mask,
                            bool is_probe, bool hit, uint64_t found);
void mb_ucx_profile_probe(mb_ucx_context_t *context, bool is_matched, bool has_message);
void mb_ucx_profile_withdraw(mb_ucx_context_t *context, uint64_t *number, bool is_cancelled);

#pragma GCC visibility pop

#endif
