/* Writes this process's trace. A trace that cannot go on stops, and never stops the program. */
#ifndef MB_TRACE_WRITER_H
#define MB_TRACE_WRITER_H

#include "trace/format.h"

typedef struct mb_stream mb_stream_t;

bool mb_trace_open(const char *folder, int rank, uint64_t most_bytes);

/* The first reason stays. */
void mb_trace_end(mb_trace_state_t reason);

/* NULL where no trace is open. The caller serialises the calls on one stream. */
mb_stream_t *mb_trace_find_stream(uint32_t number);
void mb_stream_add(mb_stream_t *stream, mb_event_t event);
void mb_stream_stop(mb_stream_t *stream, mb_trace_state_t reason);

#endif
