/*
 * The profiler is two libraries. The preloaded one has MPI's entry points, but links to no MPI and
 * knows none of its types, so a program of any MPI can run under it. At the first call it looks
 * at the MPI that the program has loaded. If that is the expected one, it loads the recorder, which
 * was built for that MPI, and sends the calls there. Otherwise it sends them straight on.
 */
#ifndef MB_PROBE_PRELOAD_CONNECTION_H
#define MB_PROBE_PRELOAD_CONNECTION_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "mpi_functions.h"

#define MB_FOLDER_VARIABLE "MATCHBENCH_PROFILE"
#define MB_TRACE_VARIABLE "MATCHBENCH_PROFILE_TRACE_BYTES"
#define MB_EXPECTED_MPI_VARIABLE "MATCHBENCH_PROFILE_MPI" /* the name of its library's file */

/* Every argument of an MPI function is an integer or a pointer, and is passed as one word. */
typedef uintptr_t mb_word_t;
typedef void (*mb_entry_point_t)(void);

#define MB_NUMBER_FUNCTION(name, ...) MB_FUNCTION_##name,
typedef enum { MB_MPI_FUNCTIONS(MB_NUMBER_FUNCTION) MB_FUNCTIONS } mb_function_id_t;

/* Each function has both its names, because Fortran bindings and other tools call PMPI_. */
enum { MB_AS_MPI, MB_AS_PMPI, MB_NAMES };

typedef struct {
    /* The next library's entry points, which the recorder replaces with its own. */
    mb_entry_point_t targets[MB_FUNCTIONS][MB_NAMES];
    void (*release_signal)(int signal);        /* before the program takes a signal for itself */
    void (*keep_unblocked)(sigset_t *blocked); /* before it blocks some */
    void (*mark_count)(bool begins);
} mb_connection_t;

/* The recorder's only exported function. */
void matchbench_connect(mb_connection_t *connection);

#endif
