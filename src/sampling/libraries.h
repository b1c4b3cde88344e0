/*
 * The files of code that this process has loaded. A place in one is its build and an offset, which
 * mean the same in every process that loads that build.
 */
#ifndef MB_SAMPLING_LIBRARIES_H
#define MB_SAMPLING_LIBRARIES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t base, start, end; /* the offsets count from the first, and the code lies between */
    uint64_t build;             /* from its build ID, or else from its size and date */
    char *path;
    atomic_bool is_named; /* for the caller, who may want to store its path once */
} mb_library_t;

/* Takes in what has been loaded since the last call. The caller serialises these calls. */
void mb_libraries_update(void);

/* NULL outside any known file's code. Safe in a signal handler, and during an update. */
mb_library_t *mb_libraries_find(uintptr_t address);

bool mb_has_slingshot_card(void);

/*
 * What decides how MPI's code runs here: a line "processor MODEL", a line "card NAME" for one that
 * matches unasked, and for each loaded file of MPI and its transports a line "library BUILD PATH".
 * It updates first. The caller frees the text, which is NULL when memory runs out.
 */
char *mb_libraries_describe_stack(void);

#endif
