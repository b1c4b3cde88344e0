/*
 * Sends, receives and probes, as counts and as records. A record is written before its call, so
 * that it is in order, and is there if the call never returns. Counts follow a call that succeeded.
 */
#ifndef MB_PROBE_PMPI_TRANSFERS_H
#define MB_PROBE_PMPI_TRANSFERS_H

#include "probe/pmpi/calls.h"
#include "probe/pmpi/uses.h"

typedef struct {
    int peer, tag;
    bool is_receive;
    bool is_partitioned; /* the library matches those apart, so no trace has them */
    mb_call_t *traced;   /* its record, if it has one */
    /* These are known once the communicator's handle is known to be valid. */
    mb_communicator_t *communicator;
    mb_use_record_t *use; /* NULL where the communicator has no row */
    mb_site_record_t *site;
    mb_traffic_record_t *traffic; /* of a send */
    uint64_t bytes;
} mb_transfer_t;

/* These two take the lock themselves. */
void mb_transfer_trace(mb_call_in_progress_t call, mb_transfer_t *transfer);
void mb_transfer_trace_cancel(mb_call_in_progress_t call, const mb_transfer_t *receive);

/* Counts it for the trace, if there is one that cannot follow it. */
void mb_transfer_note_untraced(const mb_transfer_t *transfer);

static inline void mb_count_one_more(uint64_t *open, uint64_t *most) {
    *most = ++*open > *most ? *open : *most;
}

/* A receive is open from here to mb_transfer_close. Both are under the lock of its requests. */
static inline void mb_transfer_count(const mb_transfer_t *transfer) {
    mb_use_record_t *use = transfer->use;
    if (use == NULL) {
        return;
    }
    if (transfer->is_receive) {
        use->receives++;
        use->any_source += transfer->peer == MPI_ANY_SOURCE;
        use->any_tag += transfer->tag == MPI_ANY_TAG;
        mb_count_one_more(&use->open_receives, &use->most_open_receives);
        mb_count_one_more(&transfer->site->open_receives, &transfer->site->most_open_receives);
    } else {
        use->bytes += transfer->bytes;
        mb_histogram_add(&use->sizes, transfer->bytes);
        transfer->traffic->messages++;
        transfer->traffic->bytes += transfer->bytes;
    }
}

static inline void mb_transfer_close(const mb_transfer_t *receive) {
    if (receive->use != NULL) {
        receive->use->open_receives--;
        receive->site->open_receives--;
    }
}

/* Whether only the status can tell what became of this receive. */
static inline bool mb_transfer_needs_status(const mb_transfer_t *receive) {
    const int open_questions = MB_CALL_ANY_SOURCE | MB_CALL_ANY_TAG | MB_CALL_MISSED;
    return receive->traced != NULL && (receive->traced->flags & open_questions) != 0;
}

void mb_transfer_note_status(const mb_transfer_t *receive, const MPI_Status *status);

/* After the call. `found` is NULL where it found nothing. */
void mb_transfer_note_probe(mb_call_in_progress_t call, MPI_Comm comm, int source, int tag,
                            const MPI_Status *found, bool takes);

#endif
