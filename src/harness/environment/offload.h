/* The evidence that a network card does the matching. A variable alone is never enough. */
#ifndef MB_HARNESS_OFFLOAD_H
#define MB_HARNESS_OFFLOAD_H

#include <jansson.h>
#include <stdbool.h>

#include "harness/environment/library.h"

/* Ordered so that the least over the ranks is what holds for the job. */
typedef enum { MB_FINDING_NO, MB_FINDING_UNKNOWN, MB_FINDING_YES } mb_finding_t;

typedef struct {
    bool requested;          /* on every rank */
    bool requested_anywhere; /* on at least one */
    bool ucx_matches;        /* tags go through UCX at all */
    mb_finding_t capable;
    mb_finding_t activated;
    mb_finding_t matched; /* in a short exchange at start-up */
} mb_offload_t;

/* Collective. Does nothing more than read variables unless offload is requested. */
void mb_offload_observe(const mb_library_t *library, mb_offload_t *offload);

json_t *mb_offload_describe(const mb_offload_t *offload);

/* What stands between the request and hardware matching, or NULL. */
const char *mb_offload_find_doubt(const mb_offload_t *offload);

#endif
