#include "harness/environment/offload.h"

#include "harness/common/job.h"
#include "matchbench/ucx_probe.h"

enum { TRIAL_ROUNDS = 4 };

/* Records without this took `capable` from ucx_info -d, so their "false" means nothing. */
enum { EVIDENCE_REVISION = 2 };

/* Pre-posted, large and from half the job away, so that a card takes all but the first. */
static void exchange_offloadable_messages(void) {
    static char buffers[2][MB_OFFLOAD_LARGE_BYTES];
    int half = mb_job.ranks / 2;
    for (int round = 0; round < TRIAL_ROUNDS; round++) {
        MPI_Request receive;
        MPI_Irecv(buffers[0], MB_OFFLOAD_LARGE_BYTES, MPI_CHAR, (mb_job.rank + half) % mb_job.ranks,
                  1, mb_job.control, &receive);
        MPI_Barrier(mb_job.control);
        MPI_Send(buffers[1], MB_OFFLOAD_LARGE_BYTES, MPI_CHAR,
                 (mb_job.rank + mb_job.ranks - half) % mb_job.ranks, 1, mb_job.control);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
}

static mb_finding_t agree(mb_finding_t finding) {
    return (mb_finding_t)mb_job_min(finding);
}

static mb_finding_t to_finding(bool holds) {
    return holds ? MB_FINDING_YES : MB_FINDING_NO;
}

/* Asks ucx_info once on each host, unless this run has already shown it. */
static mb_finding_t find_capability(const mb_offload_t *offload) {
    if (offload->activated == MB_FINDING_YES || mb_job_min(mb_ucx_log_shows_capable())) {
        return MB_FINDING_YES;
    }
    int rank_on_host;
    MPI_Comm_rank(mb_job.host, &rank_on_host);
    mb_finding_t finding =
        rank_on_host == 0 ? mb_ucx_ask_whether_capable(mb_job.ranks) : MB_FINDING_YES;
    /* "No" is taken to mean that no card matched, so it must be every host's answer. */
    bool may_be_capable = mb_job_max(rank_on_host == 0 && finding != MB_FINDING_NO);
    return agree(finding) == MB_FINDING_YES ? MB_FINDING_YES
           : may_be_capable                 ? MB_FINDING_UNKNOWN
                                            : MB_FINDING_NO;
}

void mb_offload_observe(const mb_library_t *library, mb_offload_t *offload) {
    bool asked = mb_job.started && mb_ucx_is_offload_requested();
    bool uses_ucx = library->pml[0] != '\0' ? strcmp(library->pml, "ucx") == 0
                                            : library->ucx_version[0] != '\0';
    *offload = (mb_offload_t){.capable = MB_FINDING_UNKNOWN,
                              .activated = MB_FINDING_UNKNOWN,
                              .matched = MB_FINDING_UNKNOWN};
    offload->requested = mb_job_min(asked);
    offload->requested_anywhere = mb_job_max(asked);
    offload->ucx_matches = mb_job_min(uses_ucx);
    if (!offload->requested || !offload->ucx_matches) {
        return;
    }
    exchange_offloadable_messages();
    const mb_ucx_probe_t *probe = mb_library_find_ucx_probe();
    bool probed = probe != NULL;
    offload->activated = agree(probed                         ? to_finding(probe->offload_activated)
                               : mb_ucx_log_shows_activated() ? MB_FINDING_YES
                                                              : MB_FINDING_UNKNOWN);
    offload->matched = agree(probed ? to_finding(probe->hardware_matches > 0) : MB_FINDING_UNKNOWN);
    offload->capable = find_capability(offload);
}

static json_t *describe_finding(mb_finding_t finding) {
    return finding == MB_FINDING_UNKNOWN ? json_null() : json_boolean(finding == MB_FINDING_YES);
}

json_t *mb_offload_describe(const mb_offload_t *offload) {
    const char *evidence = offload->matched == MB_FINDING_YES     ? "matched"
                           : offload->activated == MB_FINDING_YES ? "activated"
                           : offload->capable == MB_FINDING_YES   ? "capable"
                           : offload->requested                   ? "requested"
                                                                  : "unknown";
    return json_pack("{ss sb so so so si}", "evidence", evidence, "requested", offload->requested,
                     "capable", describe_finding(offload->capable), "activated",
                     describe_finding(offload->activated), "matched",
                     describe_finding(offload->matched), "revision", EVIDENCE_REVISION);
}

const char *mb_offload_find_doubt(const mb_offload_t *offload) {
    if (!offload->requested_anywhere || offload->matched == MB_FINDING_YES) {
        return NULL;
    }
    if (!offload->requested) {
        return "not on every rank; forward the variable with mpirun -x";
    }
    if (!offload->ucx_matches) {
        return "this run does not match in UCX, so all matching is in software; use --mca pml ucx";
    }
    if (offload->activated == MB_FINDING_YES) {
        return offload->matched == MB_FINDING_NO ? "the card matched nothing in a trial exchange"
                                                 : NULL;
    }
    if (offload->capable == MB_FINDING_NO) {
        return "UCX uses no card that can do it, so all matching is in software";
    }
    if (offload->activated == MB_FINDING_NO) {
        return "UCX did not activate it on every rank in a trial exchange";
    }
    return "nothing shows that it is in use; only the UCX probe can confirm it";
}
