/* The twin of osu_latency_mt. */
#include "common/options.h"

static const mb_option_t options[] = {
    MB_OSU_VARIATIONS,
    {"num_threads", MB_OPT_SHAPE, MB_OSU_FIELD(threads), "1:2", .param = "threads", .letter = 't',
     .parse = mb_osu_parse_threads, .help = "RECEIVERS, or SENDERS:RECEIVERS"},
    MB_OSU_FLAGS,
    {0},
};

static const mb_benchmark_t tagmatch_latency_mt = {
    .name = "tagmatch_latency_mt",
    .title = "threaded latency",
    .summary =
        "Ping-pong latency between threads, as in osu_latency_mt, behind a queue of known depth.",
    .ranks = "2",
    .threaded = true,
    .options = options,
    .metrics = mb_osu_latency_metrics,
    .validate = mb_osu_validate_pair,
    MB_OSU_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&tagmatch_latency_mt, argc, argv);
}
