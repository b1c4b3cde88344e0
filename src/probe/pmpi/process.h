/*
 * A process's life under the recorder. Its run lasts from the first start of MPI, by MPI_Init or a
 * session, until all of those have ended. Another tool may make one start arrive here twice.
 */
#ifndef MB_PROBE_PMPI_PROCESS_H
#define MB_PROBE_PMPI_PROCESS_H

#include <mpi.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define MB_HAVE_SESSIONS
void mb_pmpi_start_session(MPI_Session session);
void mb_pmpi_prepare_to_end_session(const MPI_Session *session);
#endif

void mb_pmpi_start_world(int level_asked);
void mb_pmpi_prepare_to_end_world(void);

/* After either has ended. */
void mb_pmpi_end_one(void);

#endif
