/* What can be observed of the MPI library in this process. */
#ifndef MB_HARNESS_LIBRARY_H
#define MB_HARNESS_LIBRARY_H

#include <mpi.h>

#include "matchbench/ucx_probe.h"

typedef struct {
    char version[MPI_MAX_LIBRARY_VERSION_STRING]; /* its first line */
    char pml[64];                                 /* empty unless this is Open MPI */
    char ucx_version[64];                         /* empty unless UCX is loaded */
} mb_library_t;

/* Call once MPI has started, and before MPI_T, which loads components that are not in use. */
void mb_library_observe(mb_library_t *library);

/* A symbol of the UCX that this process has already loaded, or NULL. */
void *mb_library_find_ucx_symbol(const char *name);

/* The probe in that UCX, or NULL. Ends the job if the probe is of another version. */
mb_ucx_probe_t *mb_library_find_ucx_probe(void);

#endif
