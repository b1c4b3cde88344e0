/* What the initialisation calls need of FP_Setup. */
#ifndef FP_SETUP_H
#define FP_SETUP_H

#include "finepoints/wire.h"

#pragma GCC visibility push(hidden)

void fp_start_library(void);
/* NULL for a communicator that has not been set up. */
fp_comm_t *fp_find_comm(MPI_Comm comm);

#pragma GCC visibility pop

#endif
