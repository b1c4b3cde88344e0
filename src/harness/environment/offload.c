#include "harness/environment/offload.h"

#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "harness/job.h"
#include "matchbench/ucx_probe.h"

enum { TRIAL_BYTES = 16384, TRIAL_ROUNDS = 8 };

/* UCX falls back to the name without the transport. */
static bool is_enabled(const char *variable) {
    const char *value = getenv(variable);
    value = value != NULL ? value : getenv("UCX_TM_ENABLE");
    return value != NULL && (strcasecmp(value, "y") == 0 || strcasecmp(value, "yes") == 0 ||
                             strcasecmp(value, "on") == 0 || strcmp(value, "1") == 0);
}

static bool has_line_with(FILE *file, const char *phrase, const char *other_phrase) {
    bool found = false;
    char line[1024];
    while (fgets(line, sizeof line, file) != NULL) {
        found |= strstr(line, phrase) != NULL || strstr(line, other_phrase) != NULL;
    }
    return found;
}

/* Asked once on each host. ucx_info inherits the request, without which no card shows the line. */
static mb_finding_t ask_ucx_info(void) {
    int rank_on_host;
    MPI_Comm_rank(mb_job.host, &rank_on_host);
    if (rank_on_host != 0) {
        return MB_FINDING_YES;
    }
    FILE *output = popen("UCX_LOG_FILE=/dev/null ucx_info -d 2>/dev/null", "r");
    if (output == NULL) {
        return MB_FINDING_UNKNOWN;
    }
    bool found = has_line_with(output, "tag_max_outstanding", "tag_max_outstanding");
    bool worked = pclose(output) == 0;
    return found ? MB_FINDING_YES : worked ? MB_FINDING_NO : MB_FINDING_UNKNOWN;
}

/* UCX writes the process for %p and the host for %h. */
static void expand_log_name(const char *pattern, char *path, size_t size) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    path[0] = '\0';
    for (; *pattern != '\0'; pattern++) {
        size_t used = strlen(path);
        if (strncmp(pattern, "%p", 2) == 0) {
            snprintf(path + used, size - used, "%d", (int)getpid());
            pattern++;
        } else if (strncmp(pattern, "%h", 2) == 0) {
            snprintf(path + used, size - used, "%s", host);
            pattern++;
        } else {
            snprintf(path + used, size - used, "%c", *pattern);
        }
    }
}

/* A log without the line proves nothing, because its level may be too low. */
static mb_finding_t read_ucx_log(void) {
    const char *pattern = getenv("UCX_LOG_FILE");
    char path[PATH_MAX];
    void (*flush_log)(void);
    *(void **)&flush_log = mb_library_find_ucx_symbol("ucs_log_flush");
    if (pattern == NULL || flush_log == NULL || strncmp(pattern, "/dev/", 5) == 0) {
        return MB_FINDING_UNKNOWN;
    }
    flush_log();
    expand_log_name(strncmp(pattern, "file:", 5) == 0 ? pattern + 5 : pattern, path, sizeof path);
    FILE *log = fopen(path, "r");
    if (log == NULL) {
        return MB_FINDING_UNKNOWN;
    }
    bool found = has_line_with(log, "Tag Matching enabled", "Enable TM offload");
    fclose(log);
    return found ? MB_FINDING_YES : MB_FINDING_UNKNOWN;
}

/* Pre-posted, large and from half the job away, so that a card would take them if it can. */
static void exchange_offloadable_messages(void) {
    static char buffers[2][TRIAL_BYTES];
    int half = mb_job.ranks / 2;
    for (int round = 0; round < TRIAL_ROUNDS; round++) {
        MPI_Request receive;
        MPI_Irecv(buffers[0], TRIAL_BYTES, MPI_CHAR, (mb_job.rank + half) % mb_job.ranks, 1,
                  mb_job.control, &receive);
        MPI_Barrier(mb_job.control);
        MPI_Send(buffers[1], TRIAL_BYTES, MPI_CHAR,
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

void mb_offload_observe(const mb_library_t *library, mb_offload_t *offload) {
    bool asked = mb_job.started &&
                 (is_enabled("UCX_RC_MLX5_TM_ENABLE") || is_enabled("UCX_DC_MLX5_TM_ENABLE"));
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
    offload->capable = agree(ask_ucx_info());
    exchange_offloadable_messages();
    const mb_ucx_probe_t *probe = mb_library_find_ucx_symbol(MB_UCX_PROBE_SYMBOL);
    bool probed = probe != NULL && probe->version == MB_UCX_PROBE_VERSION;
    offload->activated = agree(probed ? to_finding(probe->offload_activated) : read_ucx_log());
    offload->matched = agree(probed ? to_finding(probe->hardware_matches > 0) : MB_FINDING_UNKNOWN);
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
    return json_pack("{ss sb so so so}", "evidence", evidence, "requested", offload->requested,
                     "capable", describe_finding(offload->capable), "activated",
                     describe_finding(offload->activated), "matched",
                     describe_finding(offload->matched));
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
        return "ucx_info -d shows no card that can do it, so all matching is in software";
    }
    if (offload->activated == MB_FINDING_NO) {
        return "UCX did not activate it, so all matching is in software";
    }
    return "nothing shows that it is in use; confirm it with scripts/build-probe --ucx";
}
