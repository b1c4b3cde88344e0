/* Finds the probe that a job runs on, among the readers in probes/. */
#ifndef MB_HARNESS_PROBE_H
#define MB_HARNESS_PROBE_H

#include <string.h>

#include "harness/probes/reader.h"

/* Collective. The probe that every rank has, or NULL with the reason in `why_absent`. */
const mb_probe_t *mb_probe_connect(const mb_library_t *library, mb_error_t *why_absent);

static inline bool mb_probe_has_engine(const mb_probe_t *probe, const char *engine) {
    return probe != NULL && (probe->only_engine == NULL || strcmp(probe->only_engine, engine) == 0);
}

void mb_match_counts_merge(mb_match_counts_t *total, const mb_match_counts_t *part);

#endif
