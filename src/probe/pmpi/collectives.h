/* Numbers the collectives of each communicator, so that its members' orders can be compared. */
#ifndef MB_PROBE_PMPI_COLLECTIVES_H
#define MB_PROBE_PMPI_COLLECTIVES_H

#include "probe/pmpi/calls.h"

/* Before the call. `root` matters only to a function that has one. */
void mb_collectives_enter(mb_call_in_progress_t call, MPI_Comm comm, int root);

#endif
