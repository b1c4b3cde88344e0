/* Ends every rank at once, and says nothing. mb_abandon says why first. */
#ifndef MB_HARNESS_ABORT_H
#define MB_HARNESS_ABORT_H

#include <stdbool.h>

#include "matchbench/status.h"

/* Whether MPI is running, so that MPI_Abort can reach the other ranks. */
void mb_abort_set_uses_mpi(bool uses_mpi);

/* Any thread may call it. */
_Noreturn void mb_abort(mb_status_t status);

#endif
