/* Programs that have broken real implementations of MPI-4's partitioned calls. */
#ifndef MB_PARTITIONED_CONFORMANCE_H
#define MB_PARTITIONED_CONFORMANCE_H

#include "partitioned.h"

typedef struct {
    const mb_partitioned_calls_t *calls;
    MPI_Comm comm; /* returns errors */
    int rank, ranks;
    double deadline;
    mb_status_t status; /* the first failure on this rank */
    mb_error_t *error;
} mb_check_t;

/* Every rank runs each to its end, also after a failure, so that none waits for ever at a barrier.
 */
typedef void mb_check_function_t(mb_check_t *check);

extern const char *const mb_check_names[];
extern mb_check_function_t *const mb_check_functions[];

#endif
