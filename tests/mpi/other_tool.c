/* Another PMPI tool, to be linked into a program or preloaded. It makes calls of its own too. */
#include <mpi.h>
#include <stdio.h>

static long receives;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
static __attribute__((noinline)) int count_receive(void *buffer, int count, MPI_Datatype type,
                                                   int source, int tag, MPI_Comm comm,
                                                   MPI_Status *status) {
    int code = PMPI_Recv(buffer, count, type, source, tag, comm, status);
    receives++;
    return code;
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
    int code = count_receive(buffer, count, type, source, tag, comm, status);
    fflush(stdout); /* so that its own frame stays on the stack */
    return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int MPI_Finalize(void) {
    PMPI_Allreduce(MPI_IN_PLACE, &receives, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    printf("the other tool saw %ld receives\n", receives);
    return PMPI_Finalize();
}
