/*
 * Some file systems refuse shared mappings. A file for such a folder is kept on this host instead,
 * and a thread copies what has changed in it: every few seconds, and when the process ends.
 */
#ifndef MB_TRACE_COPIES_H
#define MB_TRACE_COPIES_H

#include <stdbool.h>

/* From now on, `copy` follows `original`. Both stay open. */
bool mb_copies_add(int original, int copy);

/* Brings all copies up to date. */
void mb_copies_update(void);

#endif
