/* The twin of osu_bw. */
#include "common/options.h"

static const mb_option_t options[] = {
    MB_OSU_VARIATIONS,
    MB_OSU_WINDOW_FLAGS,
    MB_OSU_FLAGS,
    {0},
};

static const mb_benchmark_t tagmatch_bw = {
    .name = "tagmatch_bw",
    .title = "bandwidth",
    .summary = "Bandwidth of windows of sends, as in osu_bw, behind a queue of known depth.",
    .ranks = "2",
    .options = options,
    .metrics = mb_osu_bandwidth_metrics,
    .validate = mb_osu_validate_pair,
    MB_OSU_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&tagmatch_bw, argc, argv);
}
