/*
 * Writes this process's call trace. A trace that cannot go on stops, and never stops the program.
 * The caller serialises these calls.
 */
#ifndef MB_CALLS_WRITER_H
#define MB_CALLS_WRITER_H

#include "calls/format.h"

/* The header, which the caller completes, or NULL where the file cannot be made. */
mb_calls_header_t *mb_calls_open(const char *folder, int rank, uint64_t most_bytes);

/* The first reason stays. A trace never resumes, since only an unbroken start can be replayed. */
void mb_calls_stop(mb_trace_state_t reason);

/* The stored record, which stays writable, or NULL once the trace has stopped. */
mb_call_t *mb_calls_add(mb_call_t call);
void mb_calls_add_site(const char *name);

uint64_t mb_calls_find_position(const mb_call_t *stored);

#endif
