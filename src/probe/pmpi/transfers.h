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
    bool may_be_cancelled, has_no_status;
    mb_call_t *traced; /* its record, if it has one */
    /* These are known once the communicator's handle is known to be valid. */
    mb_thread_t *thread; /* that made it, and owns the records below */
    MPI_Comm comm;
    mb_communicator_t *communicator;
    uint64_t life, group; /* which that had, since it may be freed before the transfer ends */
    mb_use_record_t *use; /* NULL where the communicator has no row */
    mb_site_record_t *site;
    mb_traffic_record_t *traffic;
    uint64_t bytes;
} mb_transfer_t;

MB_INLINE void mb_transfer_place(mb_transfer_t *transfer, mb_call_in_progress_t call,
                                 mb_use_t *use) {
    transfer->thread = call.thread;
    transfer->comm = use->handle;
    transfer->communicator = use->communicator;
    transfer->life = use->life;
    transfer->group = use->communicator->group;
    transfer->use = use->record;
    if (transfer->peer != MPI_PROC_NULL) {
        transfer->traffic = mb_uses_find_traffic(call.thread, use, transfer->peer);
    }
}

/* For whoever reads the profile while it is still under way. */
MB_INLINE mb_request_record_t mb_transfer_describe(const mb_transfer_t *transfer,
                                                   const mb_site_t *site) {
    if (transfer->traffic == NULL) {
        return (mb_request_record_t){0};
    }
    return (mb_request_record_t){
        .group = transfer->group,
        .peer = (uint32_t)transfer->traffic->target,
        .tag = transfer->tag == MPI_ANY_TAG ? MB_ANY : (uint32_t)transfer->tag,
        .site = site->record->number,
        .kind = transfer->is_receive ? MB_REQUEST_RECEIVE : MB_REQUEST_SEND};
}

MB_INLINE void mb_transfer_show(const mb_transfer_t *transfer, mb_call_in_progress_t call) {
    mb_thread_record_t *own = call.thread->record;
    *(transfer->is_receive ? &own->receiving : &own->sending) =
        mb_transfer_describe(transfer, call.site);
}

/* A message that was too long for its buffer has still been matched. */
bool mb_is_truncation(int code);

/* These two take the lock themselves. */
void mb_transfer_trace(mb_call_in_progress_t call, mb_transfer_t *transfer);
void mb_transfer_trace_cancel(mb_call_in_progress_t call, const mb_transfer_t *receive);

/* Counts it for the trace, if there is one that cannot follow it. */
void mb_transfer_note_untraced(const mb_transfer_t *transfer);

static inline void mb_count_one_more(uint64_t *open, uint64_t *most) {
    *most = ++*open > *most ? *open : *most;
}

/* The same on both sides of an intercommunicator, and in the driver's profiling/unmatched.py. */
static inline uint64_t mb_make_envelope(uint64_t group, int tag) {
    return group >> 1 << 32 | (uint32_t)tag;
}

static inline void mb_add_envelope(mb_envelope_sums_t *sums, uint64_t envelope) {
    sums->plain += envelope;
    sums->squared += envelope * envelope;
}

/* A send is counted when its call returns, and a large one may have waited since that began. */
void mb_transfer_backdate(mb_mark_t *mark);

MB_INLINE void mb_transfer_count_send(const mb_transfer_t *send) {
    mb_traffic_record_t *traffic = send->traffic;
    uint64_t envelope = mb_make_envelope(send->group, send->tag);
    traffic->recent[traffic->sent.count % MB_RECENT_SENDS] =
        (mb_recent_send_t){envelope, send->site->number};
    mb_add_envelope(&traffic->sent_sums, envelope);
    traffic->bytes += send->bytes;
    mb_mark_t *mark = mb_curve_advance(&send->thread->marks, &traffic->sent, send->site->number);
    if (MB_SELDOM(mark != NULL)) {
        mark->bytes = traffic->bytes;
        mb_transfer_backdate(mark);
    }
    if (MB_SELDOM(traffic->sent.count > traffic->completed.count + traffic->most_unanswered)) {
        traffic->most_unanswered = traffic->sent.count - traffic->completed.count;
    }
    if (send->use != NULL) {
        send->use->bytes += send->bytes;
        mb_histogram_add(&send->use->sizes, send->bytes);
    }
}

MB_INLINE void mb_transfer_count_receive(const mb_transfer_t *receive) {
    mb_thread_record_t *own = receive->thread->record;
    own->open_bytes += receive->bytes;
    if (MB_SELDOM(++own->open_receives > own->most_open_receives)) {
        own->most_open_receives = own->open_receives;
        own->bytes_of_most = own->open_bytes;
    }
    mb_curve_advance(&receive->thread->marks, &receive->traffic->posted, receive->site->number);
    mb_use_record_t *use = receive->use;
    if (use != NULL) {
        use->receives++;
        use->any_source += receive->peer == MPI_ANY_SOURCE;
        use->any_tag += receive->tag == MPI_ANY_TAG;
        mb_count_one_more(&use->open_receives, &use->most_open_receives);
        mb_count_one_more(&receive->site->open_receives, &receive->site->most_open_receives);
    }
}

/* A receive is open from here to mb_transfer_close. Both are under the lock of its requests. */
MB_INLINE void mb_transfer_count(const mb_transfer_t *transfer) {
    if (transfer->is_receive) {
        mb_transfer_count_receive(transfer);
    } else {
        mb_transfer_count_send(transfer);
    }
}

/* `matched` is NULL where it was cancelled. */
MB_INLINE void mb_transfer_close(const mb_transfer_t *receive, const MPI_Status *matched) {
    mb_traffic_record_t *traffic = receive->traffic;
    receive->thread->record->open_receives--;
    receive->thread->record->open_bytes -= receive->bytes;
    if (receive->use != NULL) {
        receive->use->open_receives--;
        receive->site->open_receives--;
    }
    if (matched == NULL) {
        mb_curve_advance(&receive->thread->marks, &traffic->withdrawn, receive->site->number);
        return;
    }
    int tag = receive->tag == MPI_ANY_TAG ? matched->MPI_TAG : receive->tag;
    mb_add_envelope(&traffic->completed_sums, mb_make_envelope(receive->group, tag));
    mb_curve_advance(&receive->thread->marks, &traffic->completed, receive->site->number);
}

/*
 * Counts a message for its real source, where a receive for any source or a matched probe took it.
 * It takes the lock of that thread's requests itself, so the caller holds none.
 */
void mb_transfer_count_source(mb_thread_t *thread, const mb_transfer_t *taker,
                              const MPI_Status *matched);

/* For the trace: what that receive matched. */
void mb_transfer_note_match(const mb_transfer_t *receive, const MPI_Status *matched);

/* Before the call. */
void mb_transfer_begin_probe(mb_call_in_progress_t call, MPI_Comm comm, int source, int tag);

/* After the call. `found` is NULL where it found nothing. */
void mb_transfer_note_probe(mb_call_in_progress_t call, MPI_Comm comm, int source, int tag,
                            const MPI_Status *found, bool takes);

#endif
