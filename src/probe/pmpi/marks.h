/*
 * Notes when a thread's counts pass some of their values. Reading the clock for every message would
 * slow the program, and fill the disk. So a mark comes when its count has grown by a fixed share
 * since the last, and that share doubles whenever the thread's room is full.
 */
#ifndef MB_PROBE_PMPI_MARKS_H
#define MB_PROBE_PMPI_MARKS_H

#include <stddef.h>

#include "probe/pmpi/marks_format.h"
#include "probe/pmpi/times_format.h"

/* One thread's. Starts as zeros, and the caller serialises its uses. */
typedef struct {
    mb_mark_t *all;
    size_t used, room;
    double spacing;
} mb_marks_t;

/* Without this file, there are only the counts. */
void mb_marks_open(const char *folder, int rank);

void mb_marks_add(mb_marks_t *marks, mb_curve_t *curve, uint64_t bytes, uint32_t site);

static inline void mb_curve_advance(mb_marks_t *marks, mb_curve_t *curve, uint64_t bytes,
                                    uint32_t site) {
    if (__builtin_expect(++curve->count >= curve->next_mark, 0)) {
        mb_marks_add(marks, curve, bytes, site);
    }
}

#endif
