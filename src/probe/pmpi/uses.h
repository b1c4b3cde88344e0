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
    mb_traffic_record_t **traffic; /* by the target's rank, once there is any */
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

mb_traffic_record_t *mb_uses_add_target(mb_thread_t *thread, mb_use_t *use, int peer);

/* NULL unless the thread has sent to that peer before. */
static inline mb_traffic_record_t *mb_uses_recall_traffic(const mb_use_t *use, int peer) {
    return use->traffic != NULL && peer >= 0 && peer < use->peers ? use->traffic[peer] : NULL;
}

static inline mb_traffic_record_t *mb_uses_find_traffic(mb_thread_t *thread, mb_use_t *use,
                                                        int peer) {
    mb_traffic_record_t *known = mb_uses_recall_traffic(use, peer);
    return known != NULL ? known : mb_uses_add_target(thread, use, peer);
}

#endif
