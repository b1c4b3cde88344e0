/* Numbers the places in the program that call MPI, and writes their names into the trace. */
#ifndef MB_PROBE_PMPI_SITES_H
#define MB_PROBE_PMPI_SITES_H

#include "probe/pmpi/pmpi.h"

bool mb_sites_start(void);

/* Gives a record the site of this thread's call. Under the lock. */
void mb_sites_mark(mb_call_t *call);

#endif
