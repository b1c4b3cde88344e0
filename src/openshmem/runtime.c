#include "openshmem/runtime.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/job.h"

enum { PAGE = 4096, MEBIBYTE = 1 << 20 };

/* Open MPI has its own name, and ignores the specification's. */
#ifdef SHMEM_HEAP_SIZE
static const char *heap_variable = SHMEM_HEAP_SIZE;
#else
static const char *heap_variable = "SHMEM_SYMMETRIC_SIZE";
#endif

/* Open MPI 4.1 leaks most contexts that are destroyed and made again, so cases share theirs. */
static _Thread_local shmem_ctx_t own_context;
static _Thread_local bool has_own_context;
static int largest_team;

static mb_threading_t start(json_t *environment) {
    static const char older_variable[] = "SMA_SYMMETRIC_SIZE";
    if (getenv(older_variable) != NULL) {
        heap_variable = older_variable; /* Open MPI 4.1 aborts where the two disagree */
    }
    int granted = SHMEM_THREAD_SINGLE, major = 0, minor = 0;
    if (shmem_init_thread(SHMEM_THREAD_MULTIPLE, &granted) != 0) {
        mb_abandon(MB_UNSUPPORTED, "OpenSHMEM did not start");
    }
    int rank, ranks;
    MPI_Comm_rank(mb_control_comm(), &rank);
    MPI_Comm_size(mb_control_comm(), &ranks);
    if (shmem_my_pe() != rank || shmem_n_pes() != ranks) {
        mb_abandon(MB_UNSUPPORTED, "OpenSHMEM and MPI number the processes differently");
    }
    /* Open MPI's first answer is MPI's. Only this one knows what UCX gave. */
    shmem_query_thread(&granted);
    mb_threading_t threading = granted == SHMEM_THREAD_MULTIPLE     ? MB_THREADS_MULTIPLE
                               : granted == SHMEM_THREAD_SERIALIZED ? MB_THREADS_SERIALIZED
                                                                    : MB_THREADS_FUNNELED;
    char name[SHMEM_MAX_NAME_LEN + 1] = "";
    shmem_info_get_name(name);
    shmem_info_get_version(&major, &minor);
    json_object_set_new(environment, "openshmem_library", json_string(name));
    json_object_set_new(environment, "openshmem_version", json_sprintf("%d.%d", major, minor));
    json_object_set_new(environment, "openshmem_thread_level",
                        json_string(mb_threading_names[threading]));
    return threading;
}

mb_status_t mb_openshmem_allocate(uint64_t bytes, void **memory, mb_error_t *error) {
    *memory = shmem_align(PAGE, bytes == 0 ? 1 : bytes);
    if (*memory != NULL) {
        return MB_OK;
    }
    /* Open MPI's allocator rounds every request up to a power of two. */
    uint64_t mebibytes = 32;
    while (mebibytes <= (bytes - 1) / MEBIBYTE) {
        mebibytes *= 2;
    }
    return MB_FAIL(error, MB_UNSUPPORTED,
                   "the symmetric heap cannot hold %s; set %s=%" PRIu64 "M on every rank",
                   mb_format_bytes(bytes).text, heap_variable, mebibytes);
}

static mb_status_t check_memory(uint64_t bytes, mb_error_t *error) {
    void *memory;
    MB_TRY(mb_openshmem_allocate(bytes, &memory, error));
    shmem_free(memory);
    return MB_OK;
}

bool mb_openshmem_find_own_context(shmem_ctx_t *context) {
#pragma omp critical(mb_openshmem_contexts)
    if (!has_own_context) {
        has_own_context = shmem_ctx_create(SHMEM_CTX_PRIVATE, &own_context) == 0;
        largest_team = omp_get_num_threads() > largest_team ? omp_get_num_threads() : largest_team;
    }
    *context = own_context;
    return has_own_context;
}

static void finish(void) {
#pragma omp parallel num_threads(largest_team > 1 ? largest_team : 1)
#pragma omp critical(mb_openshmem_contexts)
    if (has_own_context) {
        shmem_ctx_destroy(own_context);
    }
    shmem_finalize();
}

const mb_runtime_t mb_openshmem = {
    .name = "openshmem",
    .crash_advice = "under Open MPI, oshrun --mca memory ^patcher avoids it",
    .start = start,
    .check_memory = check_memory,
    .finish = finish,
};
