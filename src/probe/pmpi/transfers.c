#include "probe/pmpi/transfers.h"

#include <string.h>

enum { REMEMBERED_MISSES = 256, SHORTEST_WINDOW_NS = 20000, WINDOWS_IN_A_DOUBLING = 4 };

/* The probes that have missed since the process last did anything else. */
static struct {
    uint64_t since_ns;    /* zero if there are none */
    uint64_t first_index; /* of their records */
    mb_call_t *records[REMEMBERED_MISSES];
} misses;

static bool is_traced(const mb_transfer_t *transfer) {
    return mb_pmpi.trace != NULL && mb_pmpi.trace->state == MB_TRACE_PARTIAL &&
           transfer->peer != MPI_PROC_NULL && transfer->use != NULL &&
           transfer->communicator->group != 0 && !transfer->is_partitioned;
}

static mb_call_t describe(const mb_transfer_t *transfer, mb_call_kind_t kind, uint64_t time_ns) {
    mb_call_t call = {.time_ns = time_ns,
                      .kind = (uint8_t)kind,
                      .comm = transfer->communicator->row_number,
                      .envelope = {transfer->peer, transfer->tag}};
    if (transfer->peer == MPI_ANY_SOURCE) {
        call.flags |= MB_CALL_ANY_SOURCE;
        call.envelope.source = MB_MATCH_ANY;
    }
    if (transfer->tag == MPI_ANY_TAG) {
        call.flags |= MB_CALL_ANY_TAG;
        call.envelope.tag = MB_MATCH_ANY;
    }
    return call;
}

/* Under the lock. */
static mb_call_t *store(mb_call_in_progress_t call, mb_call_t record) {
    record.site = mb_sites_number_in_trace(call.site);
    if (record.time_ns > mb_pmpi.trace->ended_ns) {
        mb_pmpi.trace->ended_ns = record.time_ns;
    }
    return mb_calls_add(record);
}

static mb_call_t *add(mb_call_in_progress_t call, mb_call_t record) {
    mb_pmpi_lock();
    misses.since_ns = 0;
    mb_call_t *stored = store(call, record);
    mb_pmpi_unlock();
    return stored;
}

void mb_transfer_trace(mb_call_in_progress_t call, mb_transfer_t *transfer) {
    const mb_thread_t *thread = call.thread;
    if (!is_traced(transfer)) {
        transfer->traced = NULL;
    } else if (transfer->is_receive) {
        transfer->traced = add(call, describe(transfer, MB_CALL_RECEIVE, thread->traced.looked_ns));
    } else {
        transfer->traced = add(call, describe(transfer, MB_CALL_SEND, thread->traced.entered_ns));
    }
}

/* It counts as cancelled unless its status says otherwise, since a program need never ask. */
void mb_transfer_trace_cancel(mb_call_in_progress_t call, const mb_transfer_t *receive) {
    if (receive->traced != NULL && !(receive->traced->flags & MB_CALL_MISSED)) {
        receive->traced->flags |= MB_CALL_MISSED;
        add(call, (mb_call_t){.time_ns = call.thread->traced.looked_ns,
                              .kind = MB_CALL_CANCEL,
                              .comm = receive->traced->comm,
                              .cancelled = mb_calls_find_position(receive->traced)});
    }
}

void mb_transfer_note_untraced(const mb_transfer_t *transfer) {
    if (mb_pmpi.trace != NULL && (transfer->communicator->group == 0 || transfer->is_partitioned)) {
        __atomic_fetch_add(&mb_pmpi.trace->unseen, 1, __ATOMIC_RELAXED);
    }
}

bool mb_is_truncation(int code) {
    int class;
    PMPI_Error_class(code, &class);
    return class == MPI_ERR_TRUNCATE;
}

void mb_transfer_backdate(mb_mark_t *mark) {
    const mb_thread_t *thread = mb_thread;
    uint64_t latest_start = thread->entered_ns != 0
                                ? thread->entered_ns
                                : thread->record->entered_tick_ns + 2 * mb_pmpi.times->tick_ns;
    mark->time_ns = latest_start < mark->time_ns ? latest_start : mark->time_ns;
}

void mb_transfer_count_source(mb_thread_t *thread, const mb_transfer_t *taker,
                              const MPI_Status *matched) {
    bool is_known = taker->life == taker->communicator->life && matched->MPI_SOURCE >= 0;
    mb_traffic_record_t *traffic =
        is_known
            ? mb_uses_find_traffic(thread, mb_uses_adopt(thread, taker->comm), matched->MPI_SOURCE)
            : mb_uses_find_target(thread, MB_OTHER_TARGETS);
    mb_requests_lock(&thread->requests);
    mb_add_envelope(&traffic->completed_sums, mb_make_envelope(taker->group, matched->MPI_TAG));
    mb_curve_advance(&thread->marks, &traffic->posted, taker->site->number);
    mb_curve_advance(&thread->marks, &traffic->completed, taker->site->number);
    mb_requests_unlock(&thread->requests);
}

void mb_transfer_note_match(const mb_transfer_t *receive, const MPI_Status *matched) {
    if (receive->traced == NULL) {
        return;
    }
    receive->traced->flags &= (uint8_t)~MB_CALL_MISSED;
    if (receive->peer == MPI_ANY_SOURCE && matched->MPI_SOURCE >= 0) {
        receive->traced->envelope.source = matched->MPI_SOURCE;
    }
    if (receive->tag == MPI_ANY_TAG && matched->MPI_TAG >= 0) {
        receive->traced->envelope.tag = matched->MPI_TAG;
    }
}

/*
 * A waiting program can miss millions of times a second, so like misses share a record. Messages
 * may arrive meanwhile, so a record is only kept open for a small part of the wait so far.
 */
static bool can_share(const mb_call_t *earlier, const mb_call_t *miss) {
    if (earlier == NULL || mb_calls_find_position(earlier) < misses.first_index) {
        return false;
    }
    uint64_t window = (miss->time_ns - misses.since_ns) / WINDOWS_IN_A_DOUBLING;
    return miss->time_ns - earlier->time_ns < SHORTEST_WINDOW_NS + window &&
           earlier->repeats < UINT16_MAX && earlier->comm == miss->comm &&
           memcmp(&earlier->envelope, &miss->envelope, sizeof miss->envelope) == 0;
}

static void trace_miss(mb_call_in_progress_t call, mb_call_t miss) {
    mb_pmpi_lock();
    if (misses.since_ns == 0) {
        misses.since_ns = miss.time_ns;
        misses.first_index = mb_pmpi.trace->count;
    }
    uint64_t key = mb_key_with(mb_key_with(miss.comm, (uint32_t)miss.envelope.source),
                               (uint32_t)miss.envelope.tag);
    mb_call_t **earlier = &misses.records[key % REMEMBERED_MISSES];
    if (can_share(*earlier, &miss)) {
        (*earlier)->repeats++;
    } else {
        miss.flags |= MB_CALL_MISSED;
        *earlier = store(call, miss);
    }
    mb_pmpi_unlock();
}

void mb_transfer_begin_probe(mb_call_in_progress_t call, MPI_Comm comm, int source, int tag) {
    mb_transfer_t probe = {source, tag};
    mb_use_t *use = mb_uses_find(call.thread, comm);
    if (use != NULL) {
        mb_transfer_place(&probe, call, use);
    }
    mb_request_record_t *shown = &call.thread->record->receiving;
    *shown = mb_transfer_describe(&probe, call.site);
    shown->kind = MB_REQUEST_PROBE;
}

void mb_transfer_note_probe(mb_call_in_progress_t call, MPI_Comm comm, int source, int tag,
                            const MPI_Status *found, bool takes) {
    mb_thread_t *thread = call.thread;
    const mb_use_t *use = mb_uses_adopt(thread, comm);
    mb_transfer_t probe = {source,
                           tag,
                           .comm = comm,
                           .communicator = use->communicator,
                           .life = use->life,
                           .group = use->communicator->group,
                           .use = use->record,
                           .site = call.site->record};
    if (source != MPI_PROC_NULL && found != NULL && takes) {
        thread->record->advances++;
        mb_transfer_count_source(thread, &probe, found);
    }
    if (source == MPI_PROC_NULL || use->record == NULL) {
        return;
    }
    use->record->probes++;
    use->record->any_source += source == MPI_ANY_SOURCE;
    use->record->any_tag += tag == MPI_ANY_TAG;
    if (mb_pmpi.trace == NULL) {
        return;
    }
    mb_transfer_note_untraced(&probe);
    if (is_traced(&probe) && found == NULL) {
        trace_miss(call, describe(&probe, MB_CALL_PROBE, thread->traced.looked_ns));
    } else if (is_traced(&probe)) {
        mb_call_t hit = describe(&probe, MB_CALL_PROBE, mb_quick_clock_read(&thread->traced.clock));
        hit.flags |= takes ? MB_CALL_TAKES : 0;
        hit.envelope = (mb_envelope_t){found->MPI_SOURCE, found->MPI_TAG};
        add(call, hit);
    }
}
