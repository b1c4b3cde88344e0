#include "harness/probe.h"

#include "harness/common/job.h"
#include "probe_readers.h"

#define DECLARE(name) extern const mb_probe_t mb_##name##_probe;
#define ADDRESS(name) &mb_##name##_probe,

MB_EACH_PROBE_READER(DECLARE)
static const mb_probe_t *const probes[] = {MB_EACH_PROBE_READER(ADDRESS) NULL};

static void explain_absence(const mb_library_t *library, mb_error_t *why) {
    for (size_t i = 0; probes[i] != NULL; i++) {
        if (probes[i]->explain_absence(library, why)) {
            return;
        }
    }
    mb_error_set(why, "the probe needs Open MPI, and this is %.60s", library->version);
}

const mb_probe_t *mb_probe_connect(const mb_library_t *library, mb_error_t *why_absent) {
    explain_absence(library, why_absent);
    for (size_t i = 0; probes[i] != NULL; i++) {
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
