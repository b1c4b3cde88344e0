/* The twin of osu_latency. */
#include "common/options.h"

static const mb_option_t options[] = {
    MB_OSU_VARIATIONS,
    MB_OSU_FLAGS,
    {0},
};

static const mb_benchmark_t tagmatch_latency = {
    .name = "tagmatch_latency",
    .title = "latency",
    .summary = "Ping-pong latency, as in osu_latency, behind a queue of known depth.",
    .ranks = "2",
    .options = options,
    .metrics = mb_osu_latency_metrics,
    .validate = mb_osu_validate_pair,
    MB_OSU_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&tagmatch_latency, argc, argv);
}
