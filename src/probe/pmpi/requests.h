/* Follows each transfer from its call to its completion. All of these take the lock themselves. */
#ifndef MB_PROBE_PMPI_REQUESTS_H
#define MB_PROBE_PMPI_REQUESTS_H

#include "probe/pmpi/transfers.h"

enum { MB_FEW_REQUESTS = 16 };

bool mb_requests_start(void);

/* Before a call that sends or receives. */
mb_transfer_t mb_requests_begin(MPI_Comm comm, bool is_receive, int peer, int tag);

/* After it, with what it returned. A call gives a request or a status, and the other is NULL. */
void mb_requests_end_send(mb_transfer_t *send, int code, MPI_Comm comm, MPI_Count count,
                          MPI_Datatype type, const MPI_Request *request);
void mb_requests_end_receive(mb_transfer_t *receive, int code, MPI_Comm comm,
                             const MPI_Request *request, const MPI_Status *status);

/* After a persistent request was made. Each start then counts as a transfer. */
void mb_requests_note_persistent(MPI_Comm comm, mb_transfer_t transfer, MPI_Count count,
                                 MPI_Datatype type, MPI_Request request);

/* Before these calls. */
void mb_requests_note_starts(const MPI_Request *handles, int count);
void mb_requests_note_cancel(const MPI_Request *handle);

/* What has to be kept across a call that completes or frees requests. */
typedef struct {
    int count; /* zero where none of them can be one that is followed */
    uint64_t made_before;
    MPI_Request *copies, few_copies[MB_FEW_REQUESTS];
    MPI_Status *statuses; /* the program's, ours, or NULL */
    MPI_Status *allocated_statuses, few_statuses[MB_FEW_REQUESTS];
} mb_completion_t;

/* Gives the statuses to pass on: ours where the program ignores some that the trace needs. */
MPI_Status *mb_completion_begin(mb_completion_t *completion, const MPI_Request *handles, int count,
                                MPI_Status *statuses, int status_count);

/* `done` requests have completed: those at `indices`, or the first ones if that is NULL. */
void mb_completion_end(mb_completion_t *completion, int done, const int *indices);

/* In its place, after MPI_Request_free or an error: forgets the requests that are gone. */
void mb_completion_end_freed(mb_completion_t *completion, const MPI_Request *handles);

#endif
