/* Partitioned calls for benchmarks: finepoints' and the MPI's own, behind one table. */
#ifndef MB_PARTITIONED_CALLS_H
#define MB_PARTITIONED_CALLS_H

#include "matchbench/benchmark_mpi.h"
#include "matchbench/finepoints.h"

#ifdef MB_HAVE_NATIVE_PARTITIONED
#define MB_HAS_NATIVE true
#else
#define MB_HAS_NATIVE false
#endif
#define MB_WHY_NO_NATIVE "this MPI has no MPI_Psend_init; it came with Open MPI 5 and MPICH 4"
#define MB_WHY_NATIVE_IS_UNSEEN "the library matches partitions on its own communicators"

enum { MB_TRANSPORT_FROM_ENVIRONMENT = -1 }; /* or a position in the names */
extern const char *const mb_transport_names[];

/* Collective: prepares the measured communicator for the library, and counts on its duplicate. */
mb_status_t mb_set_up_finepoints(mb_case_t *c, int transport);

/* The MPI-4 calls of one library. */
typedef struct {
    int (*psend_init)(const void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                      MPI_Request *);
    int (*precv_init)(void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                      MPI_Request *);
    int (*pready)(int, MPI_Request);
    int (*parrived)(MPI_Request, int, int *);
} mb_partitioned_calls_t;

extern const mb_partitioned_calls_t mb_finepoints_calls, mb_native_calls;

#endif
