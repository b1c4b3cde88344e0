/* The collectives that can be timed: their buffers, their calls and the checks of their results. */
#ifndef MB_COLLECTIVES_OPERATIONS_H
#define MB_COLLECTIVES_OPERATIONS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "matchbench/status.h"

enum { COLLECTIVE_LARGEST_TAG = 2 };

/* Ended by NULL. An operation is a position in it. */
extern const char *const operation_names[];

bool operation_moves_data(int operation);

/* The caller sets the first four fields, and zeroes the rest. */
typedef struct {
    int operation;
    size_t size; /* of one block */
    int rank, ranks;

    MPI_Comm comm;
    unsigned char *outgoing, *incoming;
    unsigned char *sums; /* that a reduction must give */
    uint64_t fillings;   /* of the buffers, each with new contents */
} collective_t;

/* Of its buffers. It need not be open. */
uint64_t collective_count_bytes(const collective_t *collective);

/* Collective over `comm`. Close it whatever this returns. */
mb_status_t collective_open(collective_t *collective, MPI_Comm comm, mb_error_t *error);
void collective_close(collective_t *collective);

/* Gives the outgoing blocks new contents, and makes every incoming byte wrong. */
void collective_fill(collective_t *collective);

/* Returns once the operation is complete on this rank, so a non-blocking one is waited for. */
void collective_call(const collective_t *collective);

/* Of the calls since the last filling. Collective, because a barrier is checked by one more. */
mb_status_t collective_check(const collective_t *collective, mb_error_t *error);

#endif
