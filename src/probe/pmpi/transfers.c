#include "probe/pmpi/transfers.h"

#include <string.h>

#include "match/map.h"
#include "probe/pmpi/sites.h"

enum { REMEMBERED_MISSES = 256, SHORTEST_WINDOW_NS = 20000, WINDOWS_IN_A_DOUBLING = 4 };

/* The probes that have missed since the process last did anything else. */
static struct {
    uint64_t since_ns;    /* zero if there are none */
    uint64_t first_index; /* of their records */
    mb_call_t *records[REMEMBERED_MISSES];
} misses;

static bool has_row(const mb_transfer_t *transfer) {
    return transfer->peer != MPI_PROC_NULL && transfer->communicator != NULL &&
           transfer->communicator->row != NULL;
}

static bool is_traced(const mb_transfer_t *transfer) {
    return mb_pmpi.trace != NULL && mb_pmpi.trace->state == MB_TRACE_PARTIAL && has_row(transfer) &&
           transfer->communicator->group != 0;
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

static mb_call_t *add(mb_call_t call) {
    misses.since_ns = 0;
    mb_sites_mark(&call);
    return mb_calls_add(call);
}

void mb_transfer_trace(mb_transfer_t *transfer) {
    if (!is_traced(transfer)) {
        transfer->call = NULL;
    } else if (transfer->is_receive) {
        transfer->call = add(describe(transfer, MB_CALL_RECEIVE, mb_pmpi_call.looked_ns));
    } else {
        transfer->call = add(describe(transfer, MB_CALL_SEND, mb_pmpi_call.entered_ns));
    }
}

/* It counts as cancelled unless its status says otherwise, since a program need never ask. */
void mb_transfer_trace_cancel(const mb_transfer_t *receive) {
    if (receive->call != NULL && !(receive->call->flags & MB_CALL_MISSED)) {
        receive->call->flags |= MB_CALL_MISSED;
        add((mb_call_t){.time_ns = mb_pmpi_call.looked_ns,
                        .kind = MB_CALL_CANCEL,
                        .comm = receive->call->comm,
                        .cancelled = mb_calls_find_position(receive->call)});
    }
}

static void count_call(const mb_transfer_t *transfer) {
    mb_profile_row_t *row = transfer->communicator->row;
    row->any_source += transfer->peer == MPI_ANY_SOURCE;
    row->any_tag += transfer->tag == MPI_ANY_TAG;
    if (mb_pmpi.trace != NULL && transfer->communicator->group == 0) {
        mb_pmpi.trace->unseen++;
    }
}

void mb_transfer_count(const mb_transfer_t *transfer) {
    if (!has_row(transfer)) {
        return;
    }
    mb_profile_row_t *row = transfer->communicator->row;
    count_call(transfer);
    if (transfer->is_receive) {
        row->receives++;
        mb_profile_lengthen(row, MB_QUEUE_POSTED);
    } else {
        mb_profile_add_message(row, transfer->bytes);
    }
}

void mb_transfer_close(const mb_transfer_t *receive) {
    if (has_row(receive)) {
        receive->communicator->row->lengths[MB_QUEUE_POSTED]--;
    }
}

bool mb_transfer_needs_status(const mb_transfer_t *receive) {
    const int open_questions = MB_CALL_ANY_SOURCE | MB_CALL_ANY_TAG | MB_CALL_MISSED;
    return receive->call != NULL && (receive->call->flags & open_questions) != 0;
}

void mb_transfer_note_status(const mb_transfer_t *receive, const MPI_Status *status) {
    int is_cancelled = 0;
    if (receive->call->flags & MB_CALL_MISSED) {
        PMPI_Test_cancelled(status, &is_cancelled);
    }
    if (is_cancelled) {
        return;
    }
    receive->call->flags &= (uint8_t)~MB_CALL_MISSED;
    if (receive->peer == MPI_ANY_SOURCE && status->MPI_SOURCE >= 0) {
        receive->call->envelope.source = status->MPI_SOURCE;
    }
    if (receive->tag == MPI_ANY_TAG && status->MPI_TAG >= 0) {
        receive->call->envelope.tag = status->MPI_TAG;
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

static void trace_miss(mb_call_t miss) {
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
        mb_sites_mark(&miss);
        *earlier = mb_calls_add(miss);
    }
}

void mb_transfer_note_probe(MPI_Comm comm, int source, int tag, const MPI_Status *found,
                            bool takes) {
    if (!mb_pmpi.is_counting) {
        return;
    }
    mb_pmpi_lock();
    mb_transfer_t probe = {mb_communicators_adopt(comm), .peer = source, .tag = tag};
    if (has_row(&probe)) {
        probe.communicator->row->probes++;
        count_call(&probe);
    }
    if (is_traced(&probe) && found == NULL) {
        trace_miss(describe(&probe, MB_CALL_PROBE, mb_pmpi_call.looked_ns));
    } else if (is_traced(&probe)) {
        mb_call_t hit = describe(&probe, MB_CALL_PROBE, mb_pmpi_read_time());
        hit.flags |= takes ? MB_CALL_TAKES : 0;
        hit.envelope = (mb_envelope_t){found->MPI_SOURCE, found->MPI_TAG};
        add(hit);
    }
    mb_pmpi_unlock();
}
