/* Finds the place in the user's program from which a call comes, past bindings and other tools. */
#ifndef MB_PROBE_PMPI_SITES_H
#define MB_PROBE_PMPI_SITES_H

#include "probe/pmpi/pmpi.h"

/* A wrapper's own return address, and where on the stack that lies. */
typedef struct {
    uintptr_t address;
    const uintptr_t *slot;
} mb_return_t;

#define MB_OWN_RETURN                                                                              \
    ((mb_return_t){(uintptr_t)__builtin_return_address(0),                                         \
                   (const uintptr_t *)__builtin_frame_address(0) + 1})

static inline mb_site_t **mb_sites_find_recent(mb_thread_t *thread, uintptr_t address) {
    return &thread->recent_sites[(address ^ address >> 6) % MB_RECENT_SITES];
}

/* The direct caller, which has no record if it is only a wrapper. Outside any call of MPI. */
mb_site_t *mb_sites_find_caller(mb_thread_t *thread, mb_function_id_t function, mb_return_t from);

/* From there to the user's own code. The site that it gives has a record. */
mb_site_t *mb_sites_find_origin(mb_thread_t *thread, mb_site_t *caller, mb_return_t from);

/* Its number in the trace, which gets its name the first time. Under the lock. */
uint16_t mb_sites_number_in_trace(mb_site_t *site);

#endif
