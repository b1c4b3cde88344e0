/*
 * A process's marks: the moments at which its curves passed some of their values. Setting a
 * sender's against its receiver's shows how many messages waited. The file is a header and then
 * marks, in no order. Its size does not grow with the length of the run.
 *
 * The driver's profiling/layout.py takes the layout from this very text, so keep the structures and
 * constants to the plain C that it describes. A change needs a new version.
 */
#ifndef MB_PROBE_PMPI_MARKS_FORMAT_H
#define MB_PROBE_PMPI_MARKS_FORMAT_H

#include <stdint.h>

#define MB_MARKS_MAGIC "MBMARKS\n"

enum { MB_MARKS_VERSION = 1 };

typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t marks; /* for which there is room after this header */
    uint64_t threads_left_out;
} mb_marks_header_t;

typedef struct {
    uint64_t time_ns; /* on the monotonic clock */
    uint64_t count;
    uint64_t bytes; /* that had been sent by then, on a curve of sends */
    uint32_t curve; /* its number, or zero where this mark is not in use */
    uint32_t site;
} mb_mark_t;

#endif
