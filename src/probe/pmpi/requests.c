#include "probe/pmpi/requests.h"

#include <stdlib.h>
#include <string.h>

#include "probe/pmpi/bytes.h"

enum { FIRST_BUCKET_BITS = 6, MOST_RECORDS = 65536 };

/*
 * Once the library has completed a request, it may give out the same handle before that call has
 * returned. So a bucket may hold a handle several times, the newest first. Under a trace, a call
 * owns the newest that was made before it began. The general map would cost more than the call that
 * is being counted.
 */
typedef struct mb_request {
    MPI_Request handle;
    struct mb_request *next; /* in its bucket, or among the spares */
    mb_transfer_t transfer;
    mb_request_record_t *record;
    bool is_persistent, is_open;
    uint64_t repeats; /* sends that end at once all get one handle, and then share this */
    uint64_t number;  /* zero without a trace */
} request_t;

/* Only a trace needs this, because only there must each status go to the right request. */
static _Alignas(MB_CACHE_LINE) _Atomic uint64_t made;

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

static request_t *create(mb_thread_t *thread) {
    request_t *request = mb_pmpi_allocate(sizeof *request);
    request->record = thread->requests.records++ < MOST_RECORDS
                          ? mb_times_add(&thread->writer, MB_RECORD_REQUEST)
                          : mb_pmpi_allocate(sizeof *request->record);
    return request;
}

static inline request_t *follow(mb_thread_t *thread, MPI_Request handle,
                                const mb_transfer_t *transfer, bool is_persistent) {
    mb_requests_t *requests = &thread->requests;
    if (MB_SELDOM(requests->buckets == NULL || requests->followed >> requests->bucket_bits > 0)) {
        add_buckets(requests);
    }
    request_t *request = requests->spares != NULL ? pop(&requests->spares) : create(thread);
    request->handle = handle;
    request->transfer = *transfer;
    request->is_persistent = is_persistent; /* a spare is not open, and has no repeats */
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
    mb_requests_lock(requests);
    request_t *request = *find_bucket(requests, handle);
    while (request != NULL && (request->handle != handle || request->number >= made_before)) {
        request = request->next;
    }
    if (request == NULL) {
        mb_requests_unlock(requests);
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

static void open_request(request_t *request, const mb_site_t *site) {
    request->is_open = true;
    mb_request_record_t shown = mb_transfer_describe(&request->transfer, site);
    shown.handle = (uintptr_t)request->handle;
    *request->record = shown;
}

/* What a receive matched, or NULL. Without a status, only its own arguments can tell. */
static const MPI_Status *find_match(const mb_transfer_t *receive, const MPI_Status *status) {
    static const MPI_Status unknown = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    int is_cancelled = receive->may_be_cancelled;
    if (is_cancelled && status != NULL) {
        PMPI_Test_cancelled(status, &is_cancelled);
    }
    if (is_cancelled) {
        return NULL;
    }
    return status != NULL && !receive->has_no_status ? status : &unknown;
}

/* Under the lock of `owner`, which it releases. */
static void end_receive(mb_thread_t *thread, mb_requests_t *owner, const mb_transfer_t *receive,
                        const MPI_Status *status) {
    const MPI_Status *matched = find_match(receive, status);
    mb_transfer_close(receive, matched);
    if (matched != NULL) {
        mb_transfer_note_match(receive, matched);
    }
    if (matched == NULL || receive->peer != MPI_ANY_SOURCE) {
        mb_requests_unlock(owner);
        return;
    }
    mb_transfer_t copy = *receive; /* its request may be used again once the lock is free */
    mb_requests_unlock(owner);
    mb_transfer_count_source(thread, &copy, matched);
}

static bool has_transferred(const mb_transfer_t *transfer, int code) {
    bool is_refused = code != MPI_SUCCESS && !mb_is_truncation(code);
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

static void describe(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                     MPI_Count count, MPI_Datatype type) {
    mb_transfer_place(transfer, call, mb_uses_adopt(call.thread, comm));
    transfer->site = call.site->record;
    transfer->bytes = count_bytes(call.site, count, type);
}

void mb_requests_begin(mb_call_in_progress_t call, mb_transfer_t *transfer, MPI_Comm comm,
                       MPI_Count count, MPI_Datatype type) {
    mb_use_t *use = mb_uses_find(call.thread, comm);
    if (mb_pmpi.is_threaded && comm != MPI_COMM_NULL) {
        describe(call, transfer, comm, count, type);
    } else if (use != NULL) {
        mb_transfer_place(transfer, call, use);
    }
    mb_transfer_show(transfer, call);
    if (MB_SELDOM(mb_pmpi.trace != NULL) && transfer->communicator != NULL) {
        mb_transfer_trace(call, transfer);
    }
}

/* Whether that handle is one for sends that have ended already, and now stands for one more. */
static bool repeat_send(const mb_requests_t *requests, MPI_Request handle) {
    request_t *newest = requests->followed == 0 ? NULL : *find_bucket(requests, handle);
    if (newest == NULL || newest->handle != handle || newest->transfer.is_receive ||
        newest->is_persistent) {
        return false;
    }
    newest->repeats++;
    newest->record->kind = MB_REQUEST_NONE;
    return true;
}

void mb_requests_end(mb_call_in_progress_t call, mb_transfer_t *transfer, int code, MPI_Comm comm,
                     MPI_Count count, MPI_Datatype type, const MPI_Request *request,
                     const MPI_Status *status) {
    if (!has_transferred(transfer, code)) {
        return;
    }
    if (transfer->site == NULL) {
        describe(call, transfer, comm, count, type);
    }
    transfer->site->bytes += transfer->bytes;
    mb_requests_t *requests = &call.thread->requests;
    mb_requests_lock(requests);
    mb_transfer_count(transfer);
    mb_transfer_note_untraced(transfer);
    if (request == NULL && transfer->is_receive) {
        end_receive(call.thread, requests, transfer, status);
        return;
    }
    if (request != NULL && (transfer->is_receive || !repeat_send(requests, *request))) {
        open_request(follow(call.thread, *request, transfer, false), call.site);
    }
    mb_requests_unlock(requests);
}

void mb_requests_note_collective(mb_thread_t *thread, MPI_Request request) {
    mb_requests_lock(&thread->requests);
    if (!repeat_send(&thread->requests, request)) {
        mb_request_record_t *record = follow(thread, request, &(mb_transfer_t){0}, false)->record;
        *record = thread->record->joining;
        record->handle = (uintptr_t)request;
    }
    mb_requests_unlock(&thread->requests);
}

void mb_requests_note_persistent(mb_call_in_progress_t call, mb_transfer_t transfer, MPI_Comm comm,
                                 MPI_Count count, MPI_Datatype type, MPI_Request request) {
    if (transfer.peer != MPI_PROC_NULL) {
        describe(call, &transfer, comm, count, type);
        mb_requests_lock(&call.thread->requests);
        follow(call.thread, request, &transfer, true);
        mb_requests_unlock(&call.thread->requests);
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
            if (request->is_open && request->transfer.is_receive) { /* it ended unseen */
                mb_transfer_close(&request->transfer, find_match(&request->transfer, NULL));
            }
            request->transfer.may_be_cancelled = false;
            mb_transfer_trace(call, &request->transfer);
            mb_transfer_count(&request->transfer);
            mb_transfer_note_untraced(&request->transfer);
            call.site->record->bytes += request->transfer.bytes;
            open_request(request, call.site);
        }
        mb_requests_unlock(owner);
    }
}

void mb_requests_note_cancel(mb_call_in_progress_t call, const MPI_Request *handle) {
    mb_requests_t *owner;
    request_t *request = handle == NULL ? NULL : find(call.thread, *handle, UINT64_MAX, &owner);
    if (request == NULL) {
        return;
    }
    if (request->is_open && request->transfer.is_receive) {
        mb_transfer_trace_cancel(call, &request->transfer);
        request->transfer.may_be_cancelled = true;
    }
    mb_requests_unlock(owner);
}

MPI_Status *mb_completion_prepare(mb_thread_t *thread, mb_completion_t *completion,
                                  const MPI_Request *handles, MPI_Status *statuses,
                                  int status_count) {
    size_t bytes = (size_t)completion->count * sizeof(MPI_Request);
    bool are_few = completion->count <= MB_FEW_REQUESTS;
    completion->copies = are_few ? completion->few_copies : mb_pmpi_insist(malloc(bytes));
    memcpy(completion->copies, handles, bytes);
    for (int i = 0; i < completion->count && i < MB_MOST_AWAITED; i++) {
        thread->record->awaited[i] = (uintptr_t)handles[i];
    }
    completion->made_before = mb_pmpi.trace == NULL ? UINT64_MAX : made + 1;
    completion->allocated_statuses = NULL;
    if (statuses == MPI_STATUS_IGNORE && status_count <= MB_FEW_REQUESTS) {
        statuses = completion->few_statuses;
    } else if (statuses == MPI_STATUS_IGNORE) {
        statuses = completion->allocated_statuses =
            mb_pmpi_insist(malloc((size_t)status_count * sizeof(MPI_Status)));
    }
    return completion->statuses = statuses;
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
    if (request == NULL) {
        return;
    }
    bool was_receiving = request->is_open && request->transfer.is_receive;
    thread->record->advances += request->is_open;
    request->is_open = false;
    request->record->kind = MB_REQUEST_NONE;
    if (request->repeats > 0) {
        request->repeats--;
    } else if (is_freed || !request->is_persistent) {
        forget(owner, request); /* which leaves its transfer as it is until the lock is free */
    }
    if (was_receiving) {
        end_receive(thread, owner, &request->transfer, status);
    } else {
        mb_requests_unlock(owner);
    }
}

void mb_completion_finish(mb_thread_t *thread, mb_completion_t *completion, int done,
                          const int *indices) {
    for (int i = 0; i < done; i++) {
        end_request(thread, completion, completion->copies[indices == NULL ? i : indices[i]],
                    &completion->statuses[i], false);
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
