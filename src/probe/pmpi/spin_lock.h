/* A lock for a few instructions, which a mutex would pay for with sleeps and system calls. */
#ifndef MB_PROBE_PMPI_SPIN_LOCK_H
#define MB_PROBE_PMPI_SPIN_LOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { MB_SPINS_BEFORE_YIELDING = 1024 };

typedef atomic_bool mb_spin_lock_t;

static inline bool mb_spin_try_to_lock(mb_spin_lock_t *lock) {
    return !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

static inline void mb_spin_lock(mb_spin_lock_t *lock) {
    while (!mb_spin_try_to_lock(lock)) {
        for (int spins = 1; atomic_load_explicit(lock, memory_order_relaxed); spins++) {
            if (spins % MB_SPINS_BEFORE_YIELDING == 0) {
                sched_yield(); /* the holder may be waiting for this CPU */
            }
        }
    }
}

static inline void mb_spin_unlock(mb_spin_lock_t *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}

#endif
