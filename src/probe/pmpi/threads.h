/* Gives each thread that calls MPI a state of its own. */
#ifndef MB_PROBE_PMPI_THREADS_H
#define MB_PROBE_PMPI_THREADS_H

#include "probe/pmpi/pmpi.h"

/* At a thread's first call. It sets mb_thread. */
mb_thread_t *mb_threads_join(void);

#endif
