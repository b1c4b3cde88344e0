#include "probe/pmpi/uses.h"

#include <stdlib.h>

static mb_uses_t *create(void) {
    mb_uses_t *uses = mb_pmpi_allocate(sizeof *uses);
    uses->by_handle = mb_pmpi_insist(mb_map_create());
    uses->records_by_row = mb_pmpi_insist(mb_map_create());
    uses->traffic_by_target = mb_pmpi_insist(mb_map_create());
    return uses;
}

/* Communicators that take a row in turn also take its record in turn. */
static mb_use_record_t *find_record(mb_thread_t *thread, const mb_communicator_t *communicator) {
    uint16_t row = communicator->row_number;
    mb_use_record_t *record = mb_map_find(thread->uses->records_by_row, row);
    if (record == NULL) {
        record = mb_times_add(&thread->writer, MB_RECORD_USE);
        record->row = row;
        record->row_id = communicator->row->id;
        mb_map_add(thread->uses->records_by_row, row, record);
    }
    return record;
}

static mb_use_t *renew(mb_thread_t *thread, mb_use_t *use, MPI_Comm comm, bool is_valid) {
    mb_pmpi_lock();
    mb_communicator_t *communicator =
        is_valid ? mb_communicators_adopt(comm) : mb_communicators_find(comm);
    mb_pmpi_unlock();
    if (communicator == NULL) {
        return NULL;
    }
    if (use == NULL) {
        use = mb_pmpi_allocate(sizeof *use);
        mb_map_add(thread->uses->by_handle, (uintptr_t)comm, use);
    }
    free(use->traffic);
    *use = (mb_use_t){comm, communicator, communicator->life, .peers = communicator->peers};
    use->record = communicator->row == NULL ? NULL : find_record(thread, communicator);
    return use;
}

mb_use_t *mb_uses_look_up(mb_thread_t *thread, MPI_Comm comm, bool is_valid) {
    if (thread->uses == NULL) {
        thread->uses = create();
    }
    mb_use_t *use = mb_map_find(thread->uses->by_handle, (uintptr_t)comm);
    if (use == NULL || use->life != use->communicator->life) {
        use = renew(thread, use, comm, is_valid);
    }
    thread->uses->latest = use;
    atomic_store_explicit(&thread->use, use == NULL ? NULL : use->record, memory_order_relaxed);
    return use;
}

mb_traffic_record_t *mb_uses_find_target(mb_thread_t *thread, uint64_t target) {
    mb_uses_t *uses = thread->uses = thread->uses == NULL ? create() : thread->uses;
    mb_traffic_record_t *record = mb_map_find(uses->traffic_by_target, target);
    if (record == NULL && target < MB_ANY && uses->targets >= MB_MOST_TARGETS) {
        target = MB_OTHER_TARGETS;
        record = mb_map_find(uses->traffic_by_target, target);
    }
    if (record == NULL) {
        record = mb_times_add(&thread->writer, MB_RECORD_TRAFFIC);
        record->target = target;
        mb_map_add(uses->traffic_by_target, target, record);
        uses->targets += target < MB_ANY;
    }
    return record;
}

mb_traffic_record_t *mb_uses_add_target(mb_thread_t *thread, mb_use_t *use, int peer) {
    if (peer == MPI_ANY_SOURCE) {
        if (use->from_anyone == NULL) {
            use->from_anyone = mb_uses_find_target(thread, MB_ANY);
        }
        return use->from_anyone;
    }
    if (peer < 0 || peer >= use->peers) {
        return mb_uses_find_target(thread, MB_OTHER_TARGETS);
    }
    if (use->traffic == NULL) {
        use->traffic = mb_pmpi_insist(calloc((size_t)use->peers, sizeof(mb_traffic_record_t *)));
    }
    int rank = mb_communicators_find_in_job(use->handle, peer);
    uint64_t target = rank == MPI_UNDEFINED ? MB_OTHER_TARGETS : (uint64_t)rank;
    return use->traffic[peer] = mb_uses_find_target(thread, target);
}
