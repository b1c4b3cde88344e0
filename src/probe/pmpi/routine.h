/*
 * Blocking transfers whose peer and datatype are known already, in a process without threads or a
 * trace. They may lie on a critical path, so all of this is inlined, and as much as possible is
 * done while the partner is busy: a receive is counted before its call, and a send after.
 */
#ifndef MB_PROBE_PMPI_ROUTINE_H
#define MB_PROBE_PMPI_ROUTINE_H

#include "probe/pmpi/transfers.h"

/* Completes the transfer, if it is such a one. */
MB_INLINE bool mb_routine_recall(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                                 MPI_Count count, MPI_Datatype type) {
    mb_use_t *use = mb_uses_find(call.thread, comm);
    if (MB_SELDOM(mb_pmpi.is_threaded || mb_pmpi.trace != NULL || use == NULL ||
                  transfer->peer < 0 || transfer->peer >= use->peers || count < 0 ||
                  call.site->type != type || call.site->type_size == 0)) {
        return false;
    }
    mb_transfer_place(transfer, call, use);
    transfer->site = call.site->record;
    transfer->bytes = call.site->type_size * (uint64_t)count;
    return true;
}

MB_INLINE void mb_routine_begin(mb_call_in_progress_t call, const mb_transfer_t *transfer) {
    mb_transfer_show(transfer, call);
    if (transfer->is_receive) {
        transfer->site->bytes += transfer->bytes;
        mb_transfer_count_receive(transfer);
    }
}

MB_INLINE void mb_routine_end(const mb_transfer_t *transfer, int code, const MPI_Status *status) {
    bool has_transferred = code == MPI_SUCCESS || mb_is_truncation(code);
    if (transfer->is_receive) {
        mb_transfer_close(transfer, has_transferred ? status : NULL);
    } else if (has_transferred) {
        transfer->site->bytes += transfer->bytes;
        mb_transfer_count_send(transfer);
    }
}

#endif
