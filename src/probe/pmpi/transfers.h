/*
 * Sends, receives and probes, as counts and as records. A record is written before its call, so
 * that it is in order, and is there if the call never returns. Counts follow a call that succeeded.
 */
#ifndef MB_PROBE_PMPI_TRANSFERS_H
#define MB_PROBE_PMPI_TRANSFERS_H

#include "probe/pmpi/communicators.h"

typedef struct {
    mb_communicator_t *communicator; /* NULL until its handle is known to be valid */
    bool is_receive;
    int peer, tag;
    uint64_t bytes;  /* of a send */
    mb_call_t *call; /* its record, if it has one */
} mb_transfer_t;

/* All but the probes are under the lock. */
void mb_transfer_trace(mb_transfer_t *transfer);
void mb_transfer_trace_cancel(const mb_transfer_t *receive);
void mb_transfer_count(const mb_transfer_t *transfer); /* and a receive is now open */
void mb_transfer_close(const mb_transfer_t *receive);

/* Whether only the status can tell what became of this receive. */
bool mb_transfer_needs_status(const mb_transfer_t *receive);
void mb_transfer_note_status(const mb_transfer_t *receive, const MPI_Status *status);

/* After the call. `found` is NULL where it found nothing. */
void mb_transfer_note_probe(MPI_Comm comm, int source, int tag, const MPI_Status *found,
                            bool takes);

#endif
