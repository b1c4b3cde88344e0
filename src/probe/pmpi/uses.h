/* A thread's own view of the communicators, so that it can count its calls without a lock. */
#ifndef MB_PROBE_PMPI_USES_H
#define MB_PROBE_PMPI_USES_H

#include "probe/pmpi/communicators.h"

typedef struct {
    MPI_Comm handle;
    mb_communicator_t *communicator;
    uint64_t life;           /* which that had when this was made */
    mb_use_record_t *record; /* NULL where the communicator has no row */
    int peers;
    mb_traffic_record_t **traffic; /* by the peer's rank, once there is any */
    mb_traffic_record_t *from_anyone;
} mb_use_t;

typedef struct mb_uses {
    mb_use_t *latest;
    mb_map_t *by_handle, *records_by_row, *traffic_by_target;
    int targets;
} mb_uses_t;

mb_use_t *mb_uses_look_up(mb_thread_t *thread, MPI_Comm comm, bool is_valid);

/* NULL for a handle that is new, and may be invalid. */
static inline mb_use_t *mb_uses_find(mb_thread_t *thread, MPI_Comm comm) {
    mb_use_t *latest = thread->uses == NULL ? NULL : thread->uses->latest;
    bool is_same =
        latest != NULL && latest->handle == comm && latest->life == latest->communicator->life;
    return is_same ? latest : mb_uses_look_up(thread, comm, false);
}

/* For a valid handle. */
static inline mb_use_t *mb_uses_adopt(mb_thread_t *thread, MPI_Comm comm) {
    mb_use_t *known = mb_uses_find(thread, comm);
    return known != NULL ? known : mb_uses_look_up(thread, comm, true);
}

/* By a rank of the job, MB_ANY or MB_OTHER_TARGETS. */
mb_traffic_record_t *mb_uses_find_target(mb_thread_t *thread, uint64_t target);

/* `peer` may be MPI_ANY_SOURCE, or a rank that does not exist. */
mb_traffic_record_t *mb_uses_add_target(mb_thread_t *thread, mb_use_t *use, int peer);

static inline mb_traffic_record_t *mb_uses_find_traffic(mb_thread_t *thread, mb_use_t *use,
                                                        int peer) {
    bool is_listed = use->traffic != NULL && peer >= 0 && peer < use->peers;
    mb_traffic_record_t *known = is_listed ? use->traffic[peer] : NULL;
    return known != NULL ? known : mb_uses_add_target(thread, use, peer);
}

#endif
