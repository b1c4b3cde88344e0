/* Files that a profiled process maps, so that what it has counted outlives an abort or a kill. */
#ifndef MB_TRACE_FILES_H
#define MB_TRACE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Creates FOLDER/rank-RANK.HOST.PID.SUFFIX, or returns -1. */
int mb_file_create(const char *folder, int rank, const char *suffix);

/*
 * The same, for a file that is to be mapped. Where the folder refuses that, it gives a file of this
 * host, which copies.h keeps in step with the folder's. A file of the suffix "copied" then says so.
 */
int mb_file_create_mappable(const char *folder, int rank, const char *suffix);

/* Claims disk space first: a store to a mapped page that has none would kill the program. */
bool mb_file_reserve(int file, uint64_t offset, size_t size);

/* NULL on failure. */
void *mb_file_map(int file, uint64_t offset, size_t size);

#endif
