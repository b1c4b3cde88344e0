/* What MPI_T_pvar_handle_alloc is given, to bind a variable to a communicator. */
#ifndef MB_HARNESS_PROBES_PVAR_OBJECT_H
#define MB_HARNESS_PROBES_PVAR_OBJECT_H

#include <mpi.h>

/* The call takes the address of a handle. The 6.0 branch of Open MPI mistakes that for the address
 * of the communicator, and refuses it unless the flags that it reads past the handle are zero. */
typedef struct {
    MPI_Comm comm;
    char zeros[1024];
} mb_pvar_object_t;

#endif
