#include "harness/probe.h"

#include <stdlib.h>
#include <string.h>

#include "harness/job.h"

static void explain_absence(const mb_library_t *library, mb_error_t *why) {
    const char *built_for = getenv("MATCHBENCH_PROBE_BUILT_FOR");
    if (library->pml[0] == '\0') {
        mb_error_set(why, "the probe needs Open MPI, and this is %.60s", library->version);
    } else if (strcmp(library->pml, "ucx") == 0) {
        mb_error_set(why, "pml ucx matches inside UCX, whose probe is not loaded; run "
                          "scripts/build-probe --ucx and source its env.sh");
    } else if (strcmp(library->pml, "ob1") != 0) {
        mb_error_set(why, "the probe is not loaded: pml %s is in use, which never reaches ob1",
                     library->pml);
    } else if (built_for != NULL) {
        mb_error_set(why,
                     "the probe built for Open MPI %.20s did not load in %.*s; it is stale or has "
                     "moved, so run scripts/build-probe again",
                     built_for, (int)strcspn(library->version, ","), library->version);
    } else {
        mb_error_set(why, "the probe is not loaded; run scripts/build-probe and source its env.sh");
    }
}

const mb_probe_t *mb_probe_connect(const mb_library_t *library, mb_error_t *why_absent) {
    static const mb_probe_t *const probes[] = {&mb_ob1_probe, &mb_ucx_probe};
    explain_absence(library, why_absent);
    for (size_t i = 0; i < sizeof probes / sizeof probes[0]; i++) {
        bool connected = probes[i]->connect(library);
        if (mb_job_min(connected)) {
            return probes[i];
        }
        if (mb_job_max(connected)) {
            mb_error_set(why_absent, "the probe is loaded on some ranks only; every host needs its "
                                     "files and the variables of its env.sh");
        }
        if (connected) {
            probes[i]->disconnect();
        }
    }
    return NULL;
}

void mb_match_counts_merge(mb_match_counts_t *total, const mb_match_counts_t *part) {
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        mb_search_counts_t *sum = &total->searches[outcome];
        const mb_search_counts_t *add = &part->searches[outcome];
        sum->items += add->items;
        sum->time_ns += add->time_ns;
        sum->max_depth = add->max_depth > sum->max_depth ? add->max_depth : sum->max_depth;
        for (int bin = 0; bin < MB_HISTOGRAM_BINS; bin++) {
            sum->depth_histogram.bins[bin] += add->depth_histogram.bins[bin];
            sum->time_histogram.bins[bin] += add->time_histogram.bins[bin];
        }
    }
    total->out_of_sequence += part->out_of_sequence;
    total->in_hardware += part->in_hardware;
}
