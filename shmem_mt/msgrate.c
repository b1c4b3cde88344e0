#include <inttypes.h>

#include "onesided/onesided.h"

static const char *const pattern_names[] = {"single-direction", "halo", NULL};

static const mb_option_t options[] = {
    MB_ONESIDED_OPTIONS(MB_MODEL_RATE_SYNC, 't', 'u', 'r'),
    MB_SMB_OPTIONS(pattern_names, "single-direction,halo", MB_ONESIDED_APART),
    {0},
};

static const mb_metric_t metrics[] = {MB_SMB_RATE_METRICS, {0}};

static mb_status_t validate(mb_case_t *c) {
    const mb_onesided_config_t *config = c->config;
    MB_TRY(mb_smb_validate(c));
    int smb_sync = -1;
    for (int i = 0; mb_smb_syncs[i] >= 0; i++) {
        smb_sync = mb_smb_syncs[i] == config->sync ? i : smb_sync;
    }
    if (config->smb.machine_readable && (smb_sync < 0 || config->op >= MB_OP_ADD)) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "SMB's line (-o) has no number for --op %s with --sync %s; use --json",
                       mb_op_names[config->op], mb_sync_names[config->sync]);
    }
    char extra[64];
    snprintf(extra, sizeof extra, "%" PRIu64 " %d %d ", config->threads, smb_sync,
             config->op == MB_OP_PUT);
    /* SMB's threaded programs add up all pairs in this pattern, and only in this one. */
    bool adds_pairs = config->smb.pattern == MB_SMB_SINGLE_DIRECTION;
    mb_smb_ask_for_line(c, extra, metrics[adds_pairs ? MB_SMB_JOB_RATE : MB_SMB_RATE].name);
    return mb_onesided_validate(c);
}

static void trial(mb_case_t *c) {
    mb_onesided_t *onesided = c->state;
    double seconds = mb_onesided_run(onesided);
    /* Only origins count: under a passive sync a mere target has timed nothing. */
    mb_peers_t timed = onesided->peers;
    timed.origin_count = timed.target_count > 0 ? timed.origin_count : 0;
    mb_window_meet();
    mb_smb_sample_rates(c, &timed, seconds);
}

static const mb_benchmark_t msgrate = {
    .name = MB_MODEL_PREFIX "_msgrate",
    .title = MB_MODEL_TITLE " {op} message rate",
    .summary = MB_MODEL_TITLE " message rate with cold caches; threads divide the messages.",
    .family = "one-sided message rate",
    .ranks = "2 or more",
    .options = options,
    .metrics = metrics,
    .reporter = &mb_smb_reporter,
    .validate = validate,
    .trial = trial,
    MB_ONESIDED_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&msgrate, argc, argv);
}
