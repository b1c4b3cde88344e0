#include "probe/pmpi/pmpi.h"

#include <stdlib.h>
#include <string.h>

#include "probe/store.h"

mb_pmpi_process_t mb_pmpi = {.read_clock = clock_gettime};
_Thread_local mb_thread_t *mb_thread;

static _Alignas(MB_CACHE_LINE) mb_spin_lock_t lock;

void mb_pmpi_lock(void) {
    if (mb_pmpi.is_threaded) {
        mb_spin_lock(&lock);
    }
}

void mb_pmpi_unlock(void) {
    mb_spin_unlock(&lock);
}

void mb_pmpi_note_life(uint64_t now_ns) {
    __atomic_store_n(&mb_pmpi.times->alive_ns, now_ns, __ATOMIC_RELAXED);
    mb_profile_note_time();
}

void *mb_pmpi_insist(void *allocated) {
    if (allocated == NULL) {
        fputs("matchbench: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *mb_pmpi_allocate(size_t size) {
    size_t padded = (size + MB_CACHE_LINE - 1) / MB_CACHE_LINE * MB_CACHE_LINE;
    return memset(mb_pmpi_insist(aligned_alloc(MB_CACHE_LINE, padded)), 0, padded);
}
