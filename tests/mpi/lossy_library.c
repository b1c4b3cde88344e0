/* Stands between the profiler and MPI, and loses every message of MPI_Rsend. */
#include <mpi.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
int MPI_Rsend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    (void)buffer, (void)count, (void)type, (void)peer, (void)tag, (void)comm;
    return MPI_SUCCESS;
}
