/* The faults of faults.c that hit one-sided calls. */
#include <mpi.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "faults.h"

enum { OVERLAP_MICROSECONDS = 2000, BROKE_THREAD_LEVEL = 99 };

/* The granted level is only a promise, so this holds the caller to it. */
static void enforce_thread_level(void) {
    static atomic_int inside;
    if (is_planted("funneled") && gettid() != getpid()) {
        _exit(BROKE_THREAD_LEVEL);
    }
    if (is_planted("serialized") || is_planted("shmem_serialized") || is_planted("no_overlap")) {
        if (atomic_fetch_add(&inside, 1) > 0) {
            _exit(BROKE_THREAD_LEVEL);
        }
        usleep(OVERLAP_MICROSECONDS);
        atomic_fetch_sub(&inside, 1);
    }
}

size_t plant_in_transfer(size_t size) {
    enforce_thread_level();
    if (is_planted("log_transfers")) {
        fprintf(stderr, "transfer %zu by %d\n", size, (int)gettid());
    }
    return is_planted("lose_byte") && size > 0 ? size - 1 : size;
}

static bool loses_addition(void) {
    static atomic_int seen;
    return is_planted("lose_addition") && atomic_fetch_add(&seen, 1) == 2;
}

int MPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
            MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win) {
    (void)target_count;
    int count = (int)plant_in_transfer((size_t)origin_count);
    return PMPI_Get(origin_addr, count, origin_datatype, target_rank, target_disp, count,
                    target_datatype, win);
}

int MPI_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                   int target_rank, MPI_Aint target_disp, int target_count,
                   MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
    return loses_addition()
               ? MPI_SUCCESS
               : PMPI_Accumulate(origin_addr, origin_count, origin_datatype, target_rank,
                                 target_disp, target_count, target_datatype, op, win);
}

int MPI_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype,
                     int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
    static uint64_t elsewhere;
    return PMPI_Fetch_and_op(origin_addr, is_planted("wrong_fetch") ? &elsewhere : result_addr,
                             datatype, target_rank, target_disp, op, win);
}

#ifdef MB_HAVE_OPENSHMEM
#include <shmem.h>

void shmem_query_thread(int *provided) {
    REAL(shmem_query_thread)(provided);
    *provided = is_planted("shmem_serialized") ? SHMEM_THREAD_SERIALIZED : *provided;
}

void shmem_ctx_putmem(shmem_ctx_t ctx, void *target, const void *source, size_t len, int pe) {
    if (is_planted("log_contexts")) {
        fprintf(stderr, "context %p\n", (void *)ctx);
    }
    if (!loses_message(MPI_BYTE)) {
        REAL(shmem_ctx_putmem)(ctx, target, source, plant_in_transfer(len), pe);
    }
}

void shmem_ctx_getmem(shmem_ctx_t ctx, void *target, const void *source, size_t len, int pe) {
    REAL(shmem_ctx_getmem)(ctx, target, source, plant_in_transfer(len), pe);
}

void shmem_ctx_ulong_atomic_add(shmem_ctx_t ctx, unsigned long *target, unsigned long value,
                                int pe) {
    REAL(shmem_ctx_ulong_atomic_add)(ctx, target, loses_addition() ? 0 : value, pe);
}

unsigned long shmem_ctx_ulong_atomic_fetch_add(shmem_ctx_t ctx, unsigned long *target,
                                               unsigned long value, int pe) {
    return REAL(shmem_ctx_ulong_atomic_fetch_add)(ctx, target, value, pe) +
           is_planted("wrong_fetch");
}

void shmem_finalize(void) {
    if (is_planted("crash_at_exit")) {
        abort();
    }
    REAL(shmem_finalize)();
}
#endif
