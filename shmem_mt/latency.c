#include "onesided/onesided.h"

static const mb_option_t options[] = {MB_STREAM_OPTIONS("8:4M"), {0}};

static const mb_metric_t metrics[] = {
    [MB_STREAM_FIGURE] = {"latency_us", "us", "one message and its completion, at the origin",
                          .main = true, .title = "latency"},
    [MB_STREAM_BARE] = {"bare_latency_us", "us", "the same in a bare loop",
                        .title = "latency of a bare loop"},
    {0},
};

static double find_latency(const mb_smb_config_t *config, double seconds) {
    (void)config;
    return 1e6 * seconds;
}

static void trial(mb_case_t *c) {
    mb_stream_trial(c, find_latency);
}

static const mb_benchmark_t latency = {
    .name = MB_MODEL_PREFIX "_latency",
    .title = MB_MODEL_TITLE " {op} latency",
    .summary = MB_MODEL_TITLE " latency of one message that threads divide among them.",
    .family = "one-sided latency",
    .ranks = "2",
    .across_hosts = true,
    .options = options,
    .metrics = metrics,
    .validate = mb_stream_validate,
    .trial = trial,
    MB_ONESIDED_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&latency, argc, argv);
}
