/* The twin of osu_mbw_mr. */
#include "common/options.h"

static const mb_option_t options[] = {
    MB_OSU_VARIATIONS,
    MB_OSU_WINDOW_FLAGS,
    MB_OSU_UNSUPPORTED("num-pairs", 'p', MB_OPT_TEXT),
    MB_OSU_UNSUPPORTED("print-rate", 'R', MB_OPT_TEXT),
    MB_OSU_UNSUPPORTED("vary-window", 'V', MB_OPT_FLAG),
    MB_OSU_FLAGS,
    {0},
};

static const mb_param_t added_params[] = {{"pairs"}, {0}};

static const mb_benchmark_t tagmatch_mbw_mr = {
    .name = "tagmatch_mbw_mr",
    .title = "many-pair bandwidth",
    .summary = "Bandwidth and message rate of many pairs, as in osu_mbw_mr, behind a queue of "
               "known depth.",
    .ranks = "an even number; the first half sends to the second",
    .options = options,
    .added_params = added_params,
    .metrics = mb_osu_bandwidth_metrics,
    .validate = mb_osu_validate_many_pairs,
    MB_OSU_STEPS,
};

int main(int argc, char **argv) {
    return mb_run(&tagmatch_mbw_mr, argc, argv);
}
