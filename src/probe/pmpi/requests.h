/*
 * Follows each transfer from its call to its completion. Each thread keeps the requests that it has
 * made, under a lock that another takes only to complete or start one of them.
 */
#ifndef MB_PROBE_PMPI_REQUESTS_H
#define MB_PROBE_PMPI_REQUESTS_H

#include "probe/pmpi/transfers.h"

enum { MB_FEW_REQUESTS = 16 };

/*
 * Before a call that sends or receives. While it blocks, another thread may free its datatype or
 * its communicator, so with threads those are asked about now.
 */
void mb_requests_begin(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                       MPI_Count count, MPI_Datatype type);

/* After it, with what it returned. A call gives a request or a status, and the other is NULL. */
void mb_requests_end(mb_call_in_progress_t call, mb_transfer_t *transfer, int code, MPI_Comm comm,
                     MPI_Count count, MPI_Datatype type, const MPI_Request *request,
                     const MPI_Status *status);

/* After a call that started a collective, which the thread's record describes. */
void mb_requests_note_collective(mb_thread_t *thread, MPI_Request request);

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
    MPI_Status *statuses; /* the program's or ours */
    MPI_Status *allocated_statuses, few_statuses[MB_FEW_REQUESTS];
} mb_completion_t;

/* The parts of the next two that a poll of a few requests does not need. */
MPI_Status *mb_completion_prepare(mb_thread_t *thread, mb_completion_t *completion,
                                  const MPI_Request *handles, MPI_Status *statuses,
                                  int status_count);
void mb_completion_finish(mb_thread_t *thread, mb_completion_t *completion, int done,
                          const int *indices);

/* Gives the statuses to pass on: ours where the program ignores them. */
static inline MPI_Status *mb_completion_begin(mb_thread_t *thread, mb_completion_t *completion,
                                              const MPI_Request *handles, int count,
                                              MPI_Status *statuses, int status_count) {
    bool may_be_followed = thread->requests.followed > 0 || mb_pmpi.has_many_threads;
    completion->count = may_be_followed && count > 0 && handles != NULL ? count : 0;
    thread->record->awaited_count = (uint64_t)completion->count;
    if (completion->count == 1 && mb_pmpi.trace == NULL) {
        thread->record->awaited[0] = (uintptr_t)handles[0];
        completion->few_copies[0] = handles[0];
        completion->copies = completion->few_copies;
        completion->made_before = UINT64_MAX;
        /* Every MPI gives MPI_STATUSES_IGNORE the same value. */
        return completion->statuses =
                   statuses == MPI_STATUS_IGNORE ? completion->few_statuses : statuses;
    }
    return completion->count == 0
               ? statuses
               : mb_completion_prepare(thread, completion, handles, statuses, status_count);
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
