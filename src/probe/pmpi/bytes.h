/* The bytes of a call. A null handle gives none, and is left for MPI to refuse. */
#ifndef MB_PROBE_PMPI_BYTES_H
#define MB_PROBE_PMPI_BYTES_H

#include <mpi.h>

#include "probe/pmpi/functions.h"

static inline bool mb_has_bytes(MPI_Count count, MPI_Datatype type) {
    return count > 0 && type != MPI_DATATYPE_NULL && type != (MPI_Datatype)0;
}

static inline uint64_t mb_count_bytes(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (mb_has_bytes(count, type)) {
        PMPI_Type_size_x(type, &size);
    }
    return (uint64_t)size * (uint64_t)count;
}

/* What this rank gives to a collective, or gets from a scatter. Zero on an intercommunicator. */
uint64_t mb_count_call_bytes(const mb_function_t *function, const mb_word_t *words, MPI_Comm comm);

#endif
