/*
 * Notes when a thread's counts pass some of their values. Reading the clock for every message would
 * slow the program, and fill the disk. So a mark comes when its count has grown by a fixed share
 * since the last, and that share doubles whenever the thread's room is full.
 */
#ifndef MB_PROBE_PMPI_MARKS_H
#define MB_PROBE_PMPI_MARKS_H

#include <stdbool.h>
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

mb_mark_t *mb_marks_add(mb_marks_t *marks, mb_curve_t *curve, uint32_t site);

/* Gives the mark that this step has made, or NULL. */
static inline mb_mark_t *mb_curve_advance(mb_marks_t *marks, mb_curve_t *curve, uint32_t site) {
    bool is_due = ++curve->count >= curve->next_mark;
    return __builtin_expect(is_due, 0) ? mb_marks_add(marks, curve, site) : NULL;
}

#endif
