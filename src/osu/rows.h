/* Prints results in OSU's rows, which scripts already parse. */
#ifndef MB_OSU_ROWS_H
#define MB_OSU_ROWS_H

#include "matchbench/benchmark.h"

/* The first metric is latency or bandwidth, and its percentiles follow. */
enum {
    MB_OSU_FIGURE,
    MB_OSU_P50,
    MB_OSU_P90,
    MB_OSU_P99,
    MB_OSU_BARE,
    MB_OSU_ITEMS,
    MB_OSU_SEARCH_TIME,
    MB_OSU_RATE,
};

/* Needs only the first metric, and the percentiles where a case has the param "tail". */
extern const mb_reporter_t mb_osu_reporter;

/* Also prints the search depth and times under the rows, so it needs those metrics too. */
extern const mb_reporter_t mb_osu_depth_reporter;

#endif
