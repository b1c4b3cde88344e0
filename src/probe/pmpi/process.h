/* What the wrappers of MPI_Init and MPI_Finalize call. */
#ifndef MB_PROBE_PMPI_PROCESS_H
#define MB_PROBE_PMPI_PROCESS_H

void mb_pmpi_start(void);
void mb_pmpi_prepare_to_finish(void);

#endif
