#include "onesided/onesided.h"

static const mb_option_t options[] = {
    {"window", MB_OPT_COUNT, MB_SMB_FIELD(messages), "64", .param = "window",
     .traits = {.plain = "64"}, .min = 1, .max = MB_SMB_MAX_MESSAGES,
     .help = "messages in each epoch, each with its own buffers"},
    MB_STREAM_OPTIONS("8:1M"),
    {0},
};

static const mb_metric_t metrics[] = {
    [MB_STREAM_FIGURE] = {"bandwidth_mb_s", "MB/s", "10^6 bytes completed in a second",
                          .higher_is_better = true, .main = true, .title = "bandwidth"},
    [MB_STREAM_BARE] = {"bare_bandwidth_mb_s", "MB/s", "the same in a bare loop",
                        .higher_is_better = true, .title = "bandwidth of a bare loop"},
    {0},
};

static double find_bandwidth(const mb_smb_config_t *config, double seconds) {
    return (double)(config->size * config->messages) / seconds / 1e6;
}

static void trial(mb_case_t *c) {
    mb_stream_trial(c, find_bandwidth);
}

static const mb_benchmark_t bw = {
    .name = MB_MODEL_PREFIX "_bw",
    .title = MB_MODEL_TITLE " {op} bandwidth",
    .summary = MB_MODEL_TITLE " bandwidth of a window of messages that threads divide among them.",
    .family = "one-sided bandwidth",
    .ranks = "2",
    .across_hosts = true,
    .options = options,
    .metrics = metrics,
    .validate = mb_stream_validate,
    .trial = trial,
    MB_ONESIDED_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&bw, argc, argv);
}
