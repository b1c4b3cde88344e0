/* Merges the traces of one job by time. It holds a buffer for each, however long they are. */
#ifndef MB_CALLS_MERGE_H
#define MB_CALLS_MERGE_H

#include "calls/reader.h"

typedef struct {
    mb_calls_reader_t reader;
    mb_call_t next;   /* with its time on rank 0's clock */
    uint64_t turn_ns; /* the latest time so far: a process's records keep their order */
} mb_merged_trace_t;

typedef struct {
    mb_merged_trace_t *traces; /* by rank */
    size_t count;
    size_t *waiting, waiting_count; /* a heap of the ranks that have a next record */
    uint64_t horizon_ns;            /* where the first trace stopped early, or UINT64_MAX */
} mb_merge_t;

/* The paths are by rank, and none may be missing. Release the merge even after a failure. */
mb_status_t mb_merge_start(mb_merge_t *merge, const char *const *paths, size_t count,
                           mb_error_t *error);
void mb_merge_release(mb_merge_t *merge);

/* The trace whose record comes next, or NULL at the end or the horizon. */
mb_merged_trace_t *mb_merge_peek(const mb_merge_t *merge);
mb_status_t mb_merge_advance(mb_merge_t *merge, mb_error_t *error);

/* How much of a rank's run lies before the horizon. */
uint64_t mb_merge_count_covered_ns(const mb_merge_t *merge, size_t rank);

#endif
