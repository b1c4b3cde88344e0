/*
 * Follows each transfer from its call to its completion. Each thread keeps the requests that it has
 * made, under a lock that another takes only to complete or start one of them.
 */
#ifndef MB_PROBE_PMPI_REQUESTS_H
#define MB_PROBE_PMPI_REQUESTS_H

#include "probe/pmpi/transfers.h"

enum { MB_FEW_REQUESTS = 16 };

void mb_requests_describe(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                          MPI_Count count, MPI_Datatype type);

/*
 * Before a call that sends or receives. While it blocks, another thread may free its datatype or
 * its communicator, so with threads those are asked about now.
 */
static inline void mb_requests_begin(mb_call_in_progress_t call, mb_transfer_t *transfer,
                                     MPI_Comm comm, MPI_Count count, MPI_Datatype type) {
    if (MB_SELDOM(mb_pmpi.is_threaded) && comm != MPI_COMM_NULL) {
        mb_requests_describe(call, transfer, comm, count, type);
    }
    const mb_use_t *use = mb_uses_find(call.thread, comm);
    if (MB_SELDOM(mb_pmpi.trace != NULL) && use != NULL) {
        transfer->communicator = use->communicator;
        transfer->use = use->record;
        mb_transfer_trace(call, transfer);
    }
}

void mb_requests_end_any(mb_call_in_progress_t call, mb_transfer_t *transfer, int code,
                         MPI_Comm comm, MPI_Count count, MPI_Datatype type,
                         const MPI_Request *request, const MPI_Status *status);

/*
 * After it, with what it returned. A call gives a request or a status, and the other is NULL. A
 * blocking call that is like the one before is counted here, because it may be on a critical path.
 */
static inline __attribute__((always_inline)) void
mb_requests_end(mb_call_in_progress_t call, mb_transfer_t *transfer, int code, MPI_Comm comm,
                MPI_Count count, MPI_Datatype type, const MPI_Request *request,
                const MPI_Status *status) {
    const mb_use_t *use = mb_uses_find(call.thread, comm);
    bool is_like_before = request == NULL && code == MPI_SUCCESS && transfer->peer >= 0 &&
                          !mb_pmpi.is_threaded && mb_pmpi.trace == NULL && use != NULL &&
                          call.site->type == type && call.site->type_size > 0;
    mb_traffic_record_t *traffic = is_like_before && !transfer->is_receive
                                       ? mb_uses_recall_traffic(use, transfer->peer)
                                       : NULL;
    if (MB_SELDOM(!is_like_before || (!transfer->is_receive && traffic == NULL))) {
        mb_requests_end_any(call, transfer, code, comm, count, type, request, status);
        return;
    }
    mb_transfer_t known = {transfer->peer,
                           transfer->tag,
                           transfer->is_receive,
                           .use = use->record,
                           .site = call.site->record,
                           .traffic = traffic,
                           .bytes = call.site->type_size * (uint64_t)count};
    known.site->bytes += known.bytes;
    mb_transfer_count(&known);
    if (known.is_receive) {
        mb_transfer_close(&known);
    }
}

/* After a persistent request was made. Each start then counts as a transfer. */
void mb_requests_note_persistent(mb_call_in_progress_t call, mb_transfer_t transfer, MPI_Comm comm,
                                 MPI_Count count, MPI_Datatype type, MPI_Request request);

/* Before these calls. */
void mb_requests_note_starts(mb_call_in_progress_t call, const MPI_Request *handles, int count);
void mb_requests_note_cancel(mb_call_in_progress_t call, const MPI_Request *handle);

/* What has to be kept across a call that completes or frees requests. */
typedef struct {
    int count; /* zero where none of them can be one that is followed */
    uint64_t made_before;
    MPI_Request *copies, few_copies[MB_FEW_REQUESTS];
    MPI_Status *statuses; /* the program's, ours, or NULL */
    MPI_Status *allocated_statuses, few_statuses[MB_FEW_REQUESTS];
} mb_completion_t;

/* The parts of the next two that a poll of a few requests does not need. */
MPI_Status *mb_completion_prepare(mb_completion_t *completion, const MPI_Request *handles,
                                  MPI_Status *statuses, int status_count);
void mb_completion_finish(mb_thread_t *thread, mb_completion_t *completion, int done,
                          const int *indices);

/* Gives the statuses to pass on: ours where the program ignores some that the trace needs. */
static inline MPI_Status *mb_completion_begin(const mb_thread_t *thread,
                                              mb_completion_t *completion,
                                              const MPI_Request *handles, int count,
                                              MPI_Status *statuses, int status_count) {
    bool may_be_followed = thread->requests.followed > 0 || mb_pmpi.has_many_threads;
    completion->count = may_be_followed && count > 0 && handles != NULL ? count : 0;
    if (completion->count == 1 && mb_pmpi.trace == NULL) {
        completion->few_copies[0] = handles[0];
        completion->copies = completion->few_copies;
        completion->made_before = UINT64_MAX;
        completion->statuses = completion->allocated_statuses = NULL;
        return statuses;
    }
    return completion->count == 0
               ? statuses
               : mb_completion_prepare(completion, handles, statuses, status_count);
}

/* `done` requests have completed: those at `indices`, or the first ones if that is NULL. */
static inline void mb_completion_end(mb_thread_t *thread, mb_completion_t *completion, int done,
                                     const int *indices) {
    if (completion->count > 0 && (done > 0 || completion->count > MB_FEW_REQUESTS)) {
        mb_completion_finish(thread, completion, done, indices);
    }
}

/* In its place, after MPI_Request_free or an error: forgets the requests that are gone. */
void mb_completion_end_freed(mb_thread_t *thread, mb_completion_t *completion,
                             const MPI_Request *handles);

#endif
