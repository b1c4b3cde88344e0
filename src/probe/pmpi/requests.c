#include "probe/pmpi/requests.h"

#include <stdlib.h>
#include <string.h>

#include "probe/pmpi/bytes.h"

enum { FIRST_BUCKET_BITS = 6 };

/*
 * Once the library has completed a request, it may give out the same handle before that call has
 * returned, and sends that end at once all get the same one. So a bucket may hold a handle several
 * times, the newest first. Under a trace, a call owns the newest that was made before it began.
 * The general map would cost more than the call that is being counted.
 */
typedef struct mb_request {
    MPI_Request handle;
    struct mb_request *next; /* in its bucket, or among the spares */
    mb_transfer_t transfer;
    bool is_persistent, is_open, awaits_status;
    uint64_t number; /* zero without a trace */
} request_t;

/* Only a trace needs these, because only there does it matter which request a status is for. */
static _Alignas(MB_CACHE_LINE) _Atomic uint64_t made, awaiting_status;

static void lock(mb_requests_t *requests) {
    if (mb_pmpi.is_threaded) {
        mb_spin_lock(&requests->lock);
    }
}

static void unlock(mb_requests_t *requests) {
    mb_spin_unlock(&requests->lock);
}

/* Under the lock, so it needs none of the costly atomic instructions. */
static void count_followed(mb_requests_t *requests, int change) {
    uint64_t value = atomic_load_explicit(&requests->followed, memory_order_relaxed);
    atomic_store_explicit(&requests->followed, value + (uint64_t)change, memory_order_relaxed);
}

/* A handle is an int or a pointer. The factor is 2^64 over the golden ratio. */
static request_t **find_bucket(const mb_requests_t *requests, MPI_Request handle) {
    uint64_t mixed = (uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15U;
    return &requests->buckets[mixed >> (64 - requests->bucket_bits)];
}

static void push(request_t **list, request_t *request) {
    request->next = *list;
    *list = request;
}

static request_t *pop(request_t **list) {
    request_t *first = *list;
    *list = first->next;
    return first;
}

/* Each request is moved twice, which keeps the newest first. */
static void add_buckets(mb_requests_t *requests) {
    request_t *all = NULL;
    for (size_t i = 0; requests->buckets != NULL && i < (size_t)1 << requests->bucket_bits; i++) {
        while (requests->buckets[i] != NULL) {
            push(&all, pop(&requests->buckets[i]));
        }
    }
    requests->bucket_bits =
        requests->buckets == NULL ? FIRST_BUCKET_BITS : requests->bucket_bits + 1;
    free(requests->buckets);
    requests->buckets = mb_pmpi_allocate(sizeof(request_t *) << requests->bucket_bits);
    while (all != NULL) {
        request_t *request = pop(&all);
        push(find_bucket(requests, request->handle), request);
    }
}

/* A trace needs the communicator for as long as a request can still be matched on it. */
static bool holds_communicator(const request_t *request) {
    return request->number != 0 && (request->transfer.is_receive || request->is_persistent);
}

static inline request_t *follow(mb_requests_t *requests, MPI_Request handle,
                                const mb_transfer_t *transfer, bool is_persistent) {
    if (MB_SELDOM(requests->buckets == NULL || requests->followed >> requests->bucket_bits > 0)) {
        add_buckets(requests);
    }
    request_t *request =
        requests->spares != NULL ? pop(&requests->spares) : mb_pmpi_allocate(sizeof *request);
    request->handle = handle;
    request->transfer = *transfer;
    request->is_persistent = is_persistent; /* a spare is neither open nor awaiting a status */
    request->number = mb_pmpi.trace == NULL ? 0 : ++made;
    push(find_bucket(requests, handle), request);
    if (holds_communicator(request)) {
        transfer->communicator->users++;
    }
    count_followed(requests, 1);
    return request;
}

static void forget(mb_requests_t *requests, request_t *request) {
    request_t **link = find_bucket(requests, request->handle);
    while (*link != request) {
        link = &(*link)->next;
    }
    push(&requests->spares, pop(link));
    if (holds_communicator(request)) {
        mb_communicators_release(request->transfer.communicator);
    }
    count_followed(requests, -1);
}

/* It keeps the lock only if it finds one. */
static inline request_t *find_among(mb_requests_t *requests, MPI_Request handle,
                                    uint64_t made_before) {
    if (requests->followed == 0) {
        return NULL;
    }
    lock(requests);
    request_t *request = *find_bucket(requests, handle);
    while (request != NULL && (request->handle != handle || request->number >= made_before)) {
        request = request->next;
    }
    if (request == NULL) {
        unlock(requests);
    }
    return request;
}

/* The same, with the thread's own first. `owner` is left at those that are locked. */
static inline request_t *find(mb_thread_t *thread, MPI_Request handle, uint64_t made_before,
                              mb_requests_t **owner) {
    if (handle == MPI_REQUEST_NULL) {
        return NULL;
    }
    request_t *request = find_among(*owner = &thread->requests, handle, made_before);
    for (mb_thread_t *other = mb_pmpi.newest_thread; request == NULL && other != NULL;
         other = other->older) {
        request =
            other == thread ? NULL : find_among(*owner = &other->requests, handle, made_before);
    }
    return request;
}

static void await_status_if_needed(request_t *receive) {
    if (!receive->awaits_status && mb_transfer_needs_status(&receive->transfer)) {
        receive->awaits_status = true;
        awaiting_status++;
    }
}

static void open_if_receive(request_t *request) {
    if (request->transfer.is_receive) {
        request->is_open = true;
        await_status_if_needed(request);
    }
}

static void close_if_open(request_t *request, const MPI_Status *status) {
    if (request->awaits_status) {
        awaiting_status--;
        if (status != NULL) {
            mb_transfer_note_status(&request->transfer, status);
        }
    }
    if (request->is_open) {
        mb_transfer_close(&request->transfer);
    }
    request->is_open = request->awaits_status = false;
}

/* A message that was too long for its buffer has still been matched. */
static bool has_transferred(const mb_transfer_t *transfer, int code) {
    int class = code;
    if (code != MPI_SUCCESS) {
        PMPI_Error_class(code, &class);
    }
    bool is_refused = class != MPI_SUCCESS && class != MPI_ERR_TRUNCATE;
    if (is_refused && transfer->traced != NULL) {
        transfer->traced->kind = MB_CALL_FAILED;
    }
    return !is_refused && transfer->peer != MPI_PROC_NULL;
}

/* The older call is an error for a type that was made with large counts. */
static bool is_predefined(MPI_Datatype type) {
    int combiner;
#if MPI_VERSION >= 4
    MPI_Count sizes[4];
    PMPI_Type_get_envelope_c(type, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &combiner);
#else
    int sizes[3];
    PMPI_Type_get_envelope(type, &sizes[0], &sizes[1], &sizes[2], &combiner);
#endif
    return combiner == MPI_COMBINER_NAMED;
}

/* The handle of a derived type may be freed, and come back with another size. */
static uint64_t count_bytes(mb_site_t *site, MPI_Count count, MPI_Datatype type) {
    if (!mb_has_bytes(count, type)) {
        return 0;
    }
    if (site->type != type) {
        site->type = type;
        site->type_size = is_predefined(type) ? mb_count_bytes(1, type) : 0;
    }
    return site->type_size > 0 ? site->type_size * (uint64_t)count : mb_count_bytes(count, type);
}

void mb_requests_describe(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                          MPI_Count count, MPI_Datatype type) {
    mb_use_t *use = mb_uses_adopt(call.thread, comm);
    transfer->communicator = use->communicator;
    transfer->use = use->record;
    transfer->site = call.site->record;
    transfer->bytes = count_bytes(call.site, count, type);
    if (!transfer->is_receive && transfer->peer != MPI_PROC_NULL) {
        transfer->traffic = mb_uses_find_traffic(call.thread, use, transfer->peer);
    }
}

void mb_requests_end_any(mb_call_in_progress_t call, mb_transfer_t *transfer, int code,
                         MPI_Comm comm, MPI_Count count, MPI_Datatype type,
                         const MPI_Request *request, const MPI_Status *status) {
    if (!has_transferred(transfer, code)) {
        return;
    }
    if (transfer->site == NULL) {
        mb_requests_describe(call, transfer, comm, count, type);
    }
    transfer->site->bytes += transfer->bytes;
    mb_requests_t *requests = &call.thread->requests;
    lock(requests);
    mb_transfer_count(transfer);
    mb_transfer_note_untraced(transfer);
    /* A send is followed only so that its completion need not ask the other threads. */
    if (request != NULL && (transfer->is_receive || mb_pmpi.has_many_threads)) {
        open_if_receive(follow(requests, *request, transfer, false));
    } else if (transfer->is_receive) {
        if (status != NULL && mb_transfer_needs_status(transfer)) {
            mb_transfer_note_status(transfer, status);
        }
        mb_transfer_close(transfer);
    }
    unlock(requests);
}

void mb_requests_note_persistent(mb_call_in_progress_t call, mb_transfer_t transfer, MPI_Comm comm,
                                 MPI_Count count, MPI_Datatype type, MPI_Request request) {
    if (transfer.peer != MPI_PROC_NULL) {
        mb_requests_describe(call, &transfer, comm, count, type);
        lock(&call.thread->requests);
        follow(&call.thread->requests, request, &transfer, true);
        unlock(&call.thread->requests);
    }
}

void mb_requests_note_starts(mb_call_in_progress_t call, const MPI_Request *handles, int count) {
    for (int i = 0; handles != NULL && i < count; i++) {
        mb_requests_t *owner;
        request_t *request = find(call.thread, handles[i], UINT64_MAX, &owner);
        if (request == NULL) {
            continue;
        }
        if (request->is_persistent) {
            close_if_open(request, NULL);
            mb_transfer_trace(call, &request->transfer);
            mb_transfer_count(&request->transfer);
            mb_transfer_note_untraced(&request->transfer);
            call.site->record->bytes += request->transfer.bytes;
            open_if_receive(request);
        }
        unlock(owner);
    }
}

void mb_requests_note_cancel(mb_call_in_progress_t call, const MPI_Request *handle) {
    mb_requests_t *owner;
    request_t *request = handle == NULL ? NULL : find(call.thread, *handle, UINT64_MAX, &owner);
    if (request == NULL) {
        return;
    }
    if (request->is_open) {
        mb_transfer_trace_cancel(call, &request->transfer);
        await_status_if_needed(request);
    }
    unlock(owner);
}

MPI_Status *mb_completion_prepare(mb_completion_t *completion, const MPI_Request *handles,
                                  MPI_Status *statuses, int status_count) {
    size_t bytes = (size_t)completion->count * sizeof(MPI_Request);
    bool are_few = completion->count <= MB_FEW_REQUESTS;
    completion->copies = are_few ? completion->few_copies : mb_pmpi_insist(malloc(bytes));
    memcpy(completion->copies, handles, bytes);
    completion->made_before = UINT64_MAX;
    completion->statuses = completion->allocated_statuses = NULL;
    if (mb_pmpi.trace == NULL) {
        return statuses;
    }
    completion->made_before = made + 1;
    /* Every MPI gives MPI_STATUSES_IGNORE the same value. */
    if (statuses != MPI_STATUS_IGNORE) {
        completion->statuses = statuses;
    } else if (awaiting_status > 0 && status_count <= MB_FEW_REQUESTS) {
        completion->statuses = completion->few_statuses;
    } else if (awaiting_status > 0) {
        completion->statuses = completion->allocated_statuses =
            malloc((size_t)status_count * sizeof(MPI_Status));
    }
    return completion->statuses == NULL ? statuses : completion->statuses;
}

static void release(mb_completion_t *completion) {
    if (completion->copies != completion->few_copies) {
        free(completion->copies);
        free(completion->allocated_statuses);
    }
}

static inline void end_request(mb_thread_t *thread, const mb_completion_t *completion,
                               MPI_Request handle, const MPI_Status *status, bool is_freed) {
    mb_requests_t *owner;
    request_t *request = find(thread, handle, completion->made_before, &owner);
    if (request != NULL) {
        close_if_open(request, status);
        if (is_freed || !request->is_persistent) {
            forget(owner, request);
        }
        unlock(owner);
    }
}

void mb_completion_finish(mb_thread_t *thread, mb_completion_t *completion, int done,
                          const int *indices) {
    for (int i = 0; i < done; i++) {
        end_request(thread, completion, completion->copies[indices == NULL ? i : indices[i]],
                    completion->statuses == NULL ? NULL : &completion->statuses[i], false);
    }
    release(completion);
}

void mb_completion_end_freed(mb_thread_t *thread, mb_completion_t *completion,
                             const MPI_Request *handles) {
    for (int i = 0; i < completion->count; i++) {
        if (handles[i] == MPI_REQUEST_NULL) {
            end_request(thread, completion, completion->copies[i], NULL, true);
        }
    }
    if (completion->count > 0) {
        release(completion);
    }
}
