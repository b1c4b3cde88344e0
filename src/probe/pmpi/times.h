/* Writes this process's times into a mapped file, so that they outlive an abort or a kill. */
#ifndef MB_PROBE_PMPI_TIMES_H
#define MB_PROBE_PMPI_TIMES_H

#include <stdbool.h>

#include "probe/pmpi/times_format.h"
#include "sampling/libraries.h"

/* The chunks that one thread is filling. Starts as zeros. */
typedef struct {
    mb_chunk_t *chunks[MB_RECORD_KINDS];
} mb_times_writer_t;

/* The header, which the caller completes, or NULL where the file cannot be made. */
mb_times_header_t *mb_times_open(const char *folder, int rank);

/* A new record of zeros. Where the disk is full it is one that nobody reads, and counts as lost. */
void *mb_times_add(mb_times_writer_t *writer, mb_record_kind_t kind);

/* The same for a signal handler, which cannot wait. NULL where it would have had to. */
void *mb_times_try_to_add(mb_times_writer_t *writer, mb_record_kind_t kind);

void mb_times_add_path(mb_times_writer_t *writer, uint64_t file, const char *path);

/* Stores its path unless some thread has. Safe in a signal handler, where it may put that off. */
void mb_times_name_library(mb_times_writer_t *writer, mb_library_t *library, bool can_wait);

#endif
