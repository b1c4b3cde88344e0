/* MPI-4's partitioned calls, from finepoints and from the MPI itself. */
#include "partitioned.h"

const mb_partitioned_calls_t mb_finepoints_calls = {FP_Psend_init, FP_Precv_init, FP_Pready,
                                                    FP_Parrived};

#ifdef MB_HAVE_NATIVE_PARTITIONED
/* MPICH 4.0 declares the buffer without const. */
static int native_psend_init(const void *buffer, int partitions, MPI_Count count, MPI_Datatype type,
                             int target, int tag, MPI_Comm comm, MPI_Info info,
                             MPI_Request *request) {
    return MPI_Psend_init((void *)buffer, partitions, count, type, target, tag, comm, info,
                          request);
}

const mb_partitioned_calls_t mb_native_calls = {native_psend_init, MPI_Precv_init, MPI_Pready,
                                                MPI_Parrived};
#else
const mb_partitioned_calls_t mb_native_calls = {NULL, NULL, NULL, NULL};
#endif
