/* The evidence that a network card does the matching. A variable alone is never enough. */
#ifndef MB_HARNESS_OFFLOAD_H
#define MB_HARNESS_OFFLOAD_H

#include <jansson.h>
#include <stdbool.h>

#include "harness/environment/library.h"
#include "harness/environment/ucx_signs.h"

/*
 * Far above the usual values of UCX_TM_THRESH. It is also sent by rendezvous, which UCX takes as
 * large enough whatever that threshold is (ucp_tag_offload_unexp_rndv).
 */
enum { MB_OFFLOAD_LARGE_BYTES = 256 * 1024 };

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
