/* What the preloaded library's wrappers report. It sees calls, and nothing of the queues. */
#ifndef MB_PROBE_PMPI_H
#define MB_PROBE_PMPI_H

#include <mpi.h>
#include <stdbool.h>

#define MB_PMPI_FOLDER_VARIABLE "MATCHBENCH_PROFILE"

void mb_pmpi_start(void);
void mb_pmpi_note_send(MPI_Comm comm, int target, MPI_Count count, MPI_Datatype type);

/* `request` is NULL for a call that blocks. */
void mb_pmpi_note_receive(MPI_Comm comm, int source, int tag, const MPI_Request *request);
void mb_pmpi_note_probe(MPI_Comm comm, int source, int tag);

/* Requests as they were before a call that may free some. */
typedef struct {
    int count;
    MPI_Request *copies;
    MPI_Request few[16];
} mb_requests_t;

void mb_pmpi_remember(mb_requests_t *before, const MPI_Request *requests, int count);
void mb_pmpi_note_freed(mb_requests_t *before, const MPI_Request *requests);

#endif
