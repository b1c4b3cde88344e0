#include "probe/pmpi/requests.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "match/map.h"

/*
 * Once the library has completed a request, it may give the same handle to another thread before
 * the first has returned. So a handle leads to a chain, and a call owns the newest request in it
 * that was made before the call began.
 */
typedef struct request {
    mb_transfer_t transfer;
    bool is_persistent, is_open, awaits_status;
    uint64_t number;
    struct request *older; /* with the same handle; in the list of spares, the next */
} request_t;

static struct {
    mb_map_t *by_handle;
    request_t *spares;
    _Atomic uint64_t made, followed, awaiting_status; /* these are also read without the lock */
} requests;

bool mb_requests_start(void) {
    requests.by_handle = mb_map_create();
    return requests.by_handle != NULL;
}

/* Under the lock, so it needs none of the costly atomic instructions. */
static void add_to(_Atomic uint64_t *counter, int change) {
    uint64_t value = atomic_load_explicit(counter, memory_order_relaxed) + (uint64_t)change;
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

/* A handle is an int or a pointer. */
static uint64_t make_key(MPI_Request handle) {
    return (uintptr_t)handle;
}

static request_t *follow(MPI_Request handle, const mb_transfer_t *transfer) {
    request_t *request = requests.spares != NULL ? requests.spares : calloc(1, sizeof *request);
    if (request == NULL) {
        return NULL;
    }
    requests.spares = request->older;
    *request = (request_t){*transfer, .number = requests.made,
                           .older = mb_map_take(requests.by_handle, make_key(handle))};
    if (!mb_map_add(requests.by_handle, make_key(handle), request)) {
        free(request);
        return NULL;
    }
    transfer->communicator->users++;
    add_to(&requests.made, 1);
    add_to(&requests.followed, 1);
    return request;
}

static void forget(MPI_Request handle, request_t *request) {
    request_t *newest = mb_map_take(requests.by_handle, make_key(handle)), **link = &newest;
    while (*link != NULL && *link != request) {
        link = &(*link)->older;
    }
    *link = request->older;
    if (newest != NULL) {
        mb_map_add(requests.by_handle, make_key(handle), newest);
    }
    mb_communicators_release(request->transfer.communicator);
    add_to(&requests.followed, -1);
    request->older = requests.spares;
    requests.spares = request;
}

static request_t *find(MPI_Request handle, uint64_t made_before) {
    request_t *request = mb_map_find(requests.by_handle, make_key(handle));
    while (request != NULL && request->number >= made_before) {
        request = request->older;
    }
    return request;
}

static void await_status_if_needed(request_t *receive) {
    if (!receive->awaits_status && mb_transfer_needs_status(&receive->transfer)) {
        receive->awaits_status = true;
        add_to(&requests.awaiting_status, 1);
    }
}

static void open_receive(request_t *receive) {
    receive->is_open = true;
    await_status_if_needed(receive);
}

static void close_if_open(request_t *request, const MPI_Status *status) {
    if (request->awaits_status) {
        add_to(&requests.awaiting_status, -1);
        if (status != NULL) {
            mb_transfer_note_status(&request->transfer, status);
        }
    }
    if (request->is_open) {
        mb_transfer_close(&request->transfer);
    }
    request->is_open = request->awaits_status = false;
}

mb_transfer_t mb_requests_begin(MPI_Comm comm, bool is_receive, int peer, int tag) {
    mb_transfer_t transfer = {.is_receive = is_receive, .peer = peer, .tag = tag};
    if (mb_pmpi.trace != NULL && mb_pmpi.is_counting) {
        mb_pmpi_lock();
        transfer.communicator = mb_communicators_find(comm);
        mb_transfer_trace(&transfer);
        mb_pmpi_unlock();
    }
    return transfer;
}

/* A message that was too long for its buffer has still been matched. */
static bool has_transferred(const mb_transfer_t *transfer, int code) {
    int class = code;
    if (code != MPI_SUCCESS) {
        PMPI_Error_class(code, &class);
    }
    bool is_refused = class != MPI_SUCCESS && class != MPI_ERR_TRUNCATE;
    if (is_refused && transfer->call != NULL) {
        transfer->call->kind = MB_CALL_FAILED;
    }
    return mb_pmpi.is_counting && !is_refused && transfer->peer != MPI_PROC_NULL;
}

static uint64_t count_bytes(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) {
        PMPI_Type_size_x(type, &size);
    }
    return (uint64_t)size * (uint64_t)count;
}

static void count_on(mb_transfer_t *transfer, MPI_Comm comm) {
    if (transfer->communicator == NULL) {
        transfer->communicator = mb_communicators_adopt(comm);
    }
    mb_transfer_count(transfer);
}

void mb_requests_end_send(mb_transfer_t *send, int code, MPI_Comm comm, MPI_Count count,
                          MPI_Datatype type, const MPI_Request *request) {
    if (!has_transferred(send, code)) {
        return;
    }
    send->bytes = count_bytes(count, type);
    mb_pmpi_lock();
    count_on(send, comm);
    /* Only so that its completion is not taken for that of another thread's receive. */
    if (mb_pmpi.is_threaded && request != NULL && send->communicator != NULL &&
        find(*request, UINT64_MAX) != NULL) {
        follow(*request, send);
    }
    mb_pmpi_unlock();
}

void mb_requests_end_receive(mb_transfer_t *receive, int code, MPI_Comm comm,
                             const MPI_Request *request, const MPI_Status *status) {
    if (!has_transferred(receive, code)) {
        return;
    }
    mb_pmpi_lock();
    count_on(receive, comm);
    request_t *followed =
        request != NULL && receive->communicator != NULL ? follow(*request, receive) : NULL;
    if (followed != NULL) {
        open_receive(followed);
    } else {
        if (status != NULL && mb_transfer_needs_status(receive)) {
            mb_transfer_note_status(receive, status);
        }
        mb_transfer_close(receive);
    }
    mb_pmpi_unlock();
}

void mb_requests_note_persistent(MPI_Comm comm, mb_transfer_t transfer, MPI_Count count,
                                 MPI_Datatype type, MPI_Request request) {
    if (!mb_pmpi.is_counting || transfer.peer == MPI_PROC_NULL) {
        return;
    }
    transfer.bytes = count_bytes(count, type);
    mb_pmpi_lock();
    transfer.communicator = mb_communicators_adopt(comm);
    request_t *followed = transfer.communicator == NULL ? NULL : follow(request, &transfer);
    if (followed != NULL) {
        followed->is_persistent = true;
    }
    mb_pmpi_unlock();
}

void mb_requests_note_starts(const MPI_Request *handles, int count) {
    if (requests.followed == 0 || handles == NULL) {
        return;
    }
    mb_pmpi_lock();
    for (int i = 0; i < count; i++) {
        request_t *request = find(handles[i], UINT64_MAX);
        if (request != NULL && request->is_persistent) {
            close_if_open(request, NULL);
            mb_transfer_trace(&request->transfer);
            mb_transfer_count(&request->transfer);
            if (request->transfer.is_receive) {
                open_receive(request);
            }
        }
    }
    mb_pmpi_unlock();
}

void mb_requests_note_cancel(const MPI_Request *handle) {
    if (requests.followed == 0 || handle == NULL) {
        return;
    }
    mb_pmpi_lock();
    request_t *request = find(*handle, UINT64_MAX);
    if (request != NULL && request->is_open) {
        mb_transfer_trace_cancel(&request->transfer);
        await_status_if_needed(request);
    }
    mb_pmpi_unlock();
}

static MPI_Status *lend_statuses(mb_completion_t *completion, int count) {
    if (count <= MB_FEW_REQUESTS) {
        return completion->few_statuses;
    }
    return completion->allocated_statuses = malloc((size_t)count * sizeof(MPI_Status));
}

MPI_Status *mb_completion_begin(mb_completion_t *completion, const MPI_Request *handles, int count,
                                MPI_Status *statuses, int status_count) {
    completion->count = 0;
    if (requests.followed == 0 || count <= 0 || handles == NULL) {
        return statuses;
    }
    size_t bytes = (size_t)count * sizeof(MPI_Request);
    completion->copies = count <= MB_FEW_REQUESTS ? completion->few_copies : malloc(bytes);
    if (completion->copies == NULL) {
        return statuses;
    }
    memcpy(completion->copies, handles, bytes);
    completion->count = count;
    completion->made_before = requests.made;
    completion->allocated_statuses = NULL;
    /* Every MPI gives MPI_STATUSES_IGNORE the same value. */
    completion->statuses = statuses == MPI_STATUS_IGNORE ? NULL : statuses;
    if (completion->statuses == NULL && requests.awaiting_status > 0) {
        completion->statuses = lend_statuses(completion, status_count);
    }
    return completion->statuses == NULL ? statuses : completion->statuses;
}

static void release(mb_completion_t *completion) {
    if (completion->copies != completion->few_copies) {
        free(completion->copies);
    }
    free(completion->allocated_statuses);
}

void mb_completion_end(mb_completion_t *completion, int done, const int *indices) {
    if (completion->count == 0) {
        return;
    }
    if (done > 0) {
        mb_pmpi_lock();
        for (int i = 0; i < done; i++) {
            MPI_Request handle = completion->copies[indices == NULL ? i : indices[i]];
            request_t *request = find(handle, completion->made_before);
            if (request == NULL) {
                continue;
            }
            close_if_open(request, completion->statuses == NULL ? NULL : &completion->statuses[i]);
            if (!request->is_persistent) {
                forget(handle, request);
            }
        }
        mb_pmpi_unlock();
    }
    release(completion);
}

void mb_completion_end_freed(mb_completion_t *completion, const MPI_Request *handles) {
    if (completion->count == 0) {
        return;
    }
    mb_pmpi_lock();
    for (int i = 0; i < completion->count; i++) {
        request_t *request = find(completion->copies[i], completion->made_before);
        if (request != NULL && handles[i] == MPI_REQUEST_NULL) {
            close_if_open(request, NULL);
            forget(completion->copies[i], request);
        }
    }
    mb_pmpi_unlock();
    release(completion);
}
