/* From calls that have succeeded to the rows of the profile. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "probe/pmpi/pmpi.h"
#include "probe/store.h"

enum { CALLS_BETWEEN_CLOCK_READS = 256 };

static struct {
    bool is_counting, is_threaded;
    pthread_mutex_t lock;
    int keyval;
    uint64_t next_id, calls;
    const mb_match_engine_t *table; /* an engine, as a map from open receives to their rows */
    mb_matcher_t *open_receives;
    atomic_size_t open_count;
} pmpi = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A handle can come back as another communicator, so every free empties the threads' caches. */
static atomic_uint frees = 1;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    MPI_Comm comm;
    mb_profile_row_t *row;
    unsigned frees;
} latest;

static void lock(void) {
    if (pmpi.is_threaded) {
        pthread_mutex_lock(&pmpi.lock);
    }
}

static void unlock(void) {
    if (pmpi.calls++ % CALLS_BETWEEN_CLOCK_READS == 0) {
        mb_profile_note_time();
    }
    if (pmpi.is_threaded) {
        pthread_mutex_unlock(&pmpi.lock);
    }
}

static int on_free(MPI_Comm comm, int keyval, void *row, void *unused) {
    (void)comm, (void)keyval, (void)unused;
    frees++;
    if (row != NULL) {
        mb_profile_release_row(row);
    }
    return MPI_SUCCESS;
}

static mb_profile_row_t *look_up_row(MPI_Comm comm) {
    static pthread_mutex_t claiming = PTHREAD_MUTEX_INITIALIZER;
    mb_profile_row_t *row = NULL;
    int found, size, length;
    PMPI_Comm_get_attr(comm, pmpi.keyval, &row, &found);
    if (found) {
        return row;
    }
    pthread_mutex_lock(&claiming);
    PMPI_Comm_get_attr(comm, pmpi.keyval, &row, &found);
    if (!found) {
        char name[MPI_MAX_OBJECT_NAME + 1] = "";
        PMPI_Comm_size(comm, &size);
        PMPI_Comm_get_name(comm, name, &length);
        row = mb_profile_claim_row(pmpi.next_id++, (uint64_t)size);
        if (row != NULL) {
            memcpy(row->name, name, sizeof row->name - 1);
        }
        PMPI_Comm_set_attr(comm, pmpi.keyval, row);
    }
    pthread_mutex_unlock(&claiming);
    return row;
}

/* Returns with the lock held, unless there is nothing to count in. */
static mb_profile_row_t *enter_row(MPI_Comm comm, int peer) {
    if (!pmpi.is_counting || peer == MPI_PROC_NULL) {
        return NULL;
    }
    if (latest.comm != comm || latest.frees != frees) {
        latest.frees = frees;
        latest.comm = comm;
        latest.row = look_up_row(comm);
    }
    if (latest.row != NULL) {
        lock();
    }
    return latest.row;
}

void mb_pmpi_start(void) {
    const char *folder = getenv(MB_PMPI_FOLDER_VARIABLE);
    int rank, ranks, level;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    PMPI_Query_thread(&level);
    if (folder == NULL || !mb_profile_open(folder, "pmpi", rank, ranks)) {
        return;
    }
    pmpi.is_threaded = level == MPI_THREAD_MULTIPLE;
    pmpi.table = mb_match_find_engine("hash");
    pmpi.open_receives = pmpi.table->create(&(mb_match_config_t){MB_MATCH_DEFAULT_BINS});
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &pmpi.keyval, NULL);
    look_up_row(MPI_COMM_WORLD);
    pmpi.is_counting = pmpi.open_receives != NULL;
}

void mb_pmpi_note_send(MPI_Comm comm, int target, MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) {
        PMPI_Type_size_x(type, &size);
    }
    mb_profile_row_t *row = enter_row(comm, target);
    if (row != NULL) {
        mb_profile_add_message(row, (uint64_t)size * (uint64_t)count);
        unlock();
    }
}

/* A handle is an int or a pointer. Neither half may be negative, which would be a wildcard. */
static mb_envelope_t make_key(MPI_Request request) {
    uint64_t bits = 0;
    memcpy(&bits, &request, sizeof(MPI_Request));
    return (mb_envelope_t){(int32_t)(bits >> 31 & INT32_MAX), (int32_t)(bits & INT32_MAX)};
}

static void count_wildcards(mb_profile_row_t *row, int source, int tag) {
    row->any_source += source == MPI_ANY_SOURCE;
    row->any_tag += tag == MPI_ANY_TAG;
}

void mb_pmpi_note_receive(MPI_Comm comm, int source, int tag, const MPI_Request *request) {
    mb_profile_row_t *row = enter_row(comm, source);
    if (row == NULL) {
        return;
    }
    row->receives++;
    count_wildcards(row, source, tag);
    mb_profile_lengthen(row, MB_QUEUE_POSTED);
    if (request != NULL && pmpi.table->prq_append(pmpi.open_receives, make_key(*request), row)) {
        pmpi.open_count++;
    } else {
        row->lengths[MB_QUEUE_POSTED]--;
    }
    unlock();
}

void mb_pmpi_note_probe(MPI_Comm comm, int source, int tag) {
    mb_profile_row_t *row = enter_row(comm, source);
    if (row != NULL) {
        row->probes++;
        count_wildcards(row, source, tag);
        unlock();
    }
}

void mb_pmpi_remember(mb_requests_t *before, const MPI_Request *requests, int count) {
    before->count = 0;
    before->copies = before->few;
    if (pmpi.open_count == 0 || count <= 0 || requests == NULL) {
        return;
    }
    size_t bytes = (size_t)count * sizeof(MPI_Request);
    before->copies = bytes <= sizeof before->few ? before->few : malloc(bytes);
    if (before->copies != NULL) {
        memcpy(before->copies, requests, bytes);
        before->count = count;
    }
}

void mb_pmpi_note_freed(mb_requests_t *before, const MPI_Request *requests) {
    for (int i = 0; i < before->count; i++) {
        if (requests[i] == MPI_REQUEST_NULL && before->copies[i] != MPI_REQUEST_NULL) {
            uint32_t depth;
            lock();
            mb_profile_row_t *row =
                pmpi.table->prq_take(pmpi.open_receives, make_key(before->copies[i]), &depth);
            if (row != NULL) {
                row->lengths[MB_QUEUE_POSTED] -= row->lengths[MB_QUEUE_POSTED] > 0;
                pmpi.open_count--;
            }
            unlock();
        }
    }
    if (before->copies != before->few) {
        free(before->copies);
    }
}
