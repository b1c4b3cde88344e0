/* Puts all ranks of MPI_COMM_WORLD on rank 0's clock. Both calls are collective. */
#ifndef MB_PROBE_PMPI_CLOCKS_H
#define MB_PROBE_PMPI_CLOCKS_H

#include "calls/format.h"

/* Finds out who shares a clock. Gives a number for the job. Ends it if a rank never joins in. */
uint64_t mb_clocks_meet(void);

/* Sends nothing where all ranks share one clock, or have not met. */
mb_alignment_t mb_clocks_align(void);

#endif
