/* The one MPI session from which a run takes its measured communicators under --session-hints. */
#ifndef MB_HARNESS_SESSION_H
#define MB_HARNESS_SESSION_H

#include <mpi.h>

/* Open MPI 5 has sessions, though it reports MPI 3.1. */
#ifdef MPI_SESSION_NULL
#define MB_HAS_SESSIONS 1
#else
#define MB_HAS_SESSIONS 0
#endif

/*
 * Collective. Makes a communicator of all ranks, in the world's order, and returns MPI's error
 * code. The first call starts the session with `session_info`.
 */
int mb_session_make_comm(MPI_Info session_info, MPI_Info comm_info, MPI_Comm *comm);

/* After its communicators have been freed. Does nothing where no session was started. */
void mb_session_finish(void);

#endif
