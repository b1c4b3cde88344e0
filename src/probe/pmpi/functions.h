/* What the recorder knows of each of MPI's functions, from mpi.h and data/mpi-functions.txt. */
#ifndef MB_PROBE_PMPI_FUNCTIONS_H
#define MB_PROBE_PMPI_FUNCTIONS_H

#include "probe/preload/connection.h"

typedef enum { MB_LOCAL, MB_POLLS, MB_SENDS, MB_WAITS } mb_manner_t;

typedef enum {
    MB_BYTES_OF_NOTHING,
    MB_BYTES_OF_BUFFER,
    MB_BYTES_OF_SENT_PART,
    MB_BYTES_OF_RECEIVED_PART,
    MB_BYTES_OF_ALL_PARTS,
    MB_BYTES_OF_NEIGHBOURS_PARTS
} mb_bytes_rule_t;

/* Which way a collective's data goes. */
typedef enum {
    MB_FLOW_NONE,
    MB_FLOW_TO_ROOT,
    MB_FLOW_FROM_ROOT,
    MB_FLOW_ONWARD, /* from each rank to the higher ones */
    MB_FLOW_AMONG_ALL,
    MB_FLOW_IN_STEP /* the same, and no rank leaves before all have entered */
} mb_flow_t;

typedef struct {
    const char *name;
    mb_manner_t manner;
    mb_bytes_rule_t bytes;
    mb_flow_t flow;
    /*
     * A letter for each parameter: b for a buffer, c for a communicator, i for an int, n for an
     * MPI_Count, t for a datatype, capitals for arrays of the last three, and - for anything else.
     */
    const char *signature;
} mb_function_t;

extern const mb_function_t mb_functions[MB_FUNCTIONS];

/* The entry points to which the wrappers pass each call on: MPI's own, or another tool's. */
extern mb_entry_point_t mb_next[MB_FUNCTIONS][MB_NAMES];

#endif
