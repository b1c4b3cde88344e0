/* One row for each engine, and the hints paper's comparison wherever both its engines have run. */
#include <string.h>

#include "matchbench/json_text.h"
#include "matchbench/table.h"
#include "sim/match_sim.h"

enum { COLUMN = 18 };

/* In the order of the paper's table. */
static const int columns[] = {MB_UNEXPECTED_MISS, MB_UNEXPECTED_HIT, MB_POSTED_MISS, MB_POSTED_HIT,
                              MB_SIM_TIME,        MB_SIM_ITEMS,      MB_SIM_BYTES};

static struct {
    char workload[MB_MESSAGE_SIZE];
    double hash[MB_OUTCOME_COUNT];
    double four[MB_OUTCOME_COUNT];
} group;

static const json_t *median_of(const json_t *record, const mb_metric_t *metric) {
    return json_object_get(json_object_get(json_object_get(record, "metrics"), metric->name),
                           "median");
}

static void begin_group_if_new(const json_t *params, const mb_metric_t *metrics) {
    char workload[MB_MESSAGE_SIZE];
    json_t *shared = json_deep_copy(params);
    json_object_del(shared, "engine");
    json_object_del(shared, "bins");
    mb_format_pairs(shared, workload, sizeof workload);
    json_decref(shared);
    if (strcmp(workload, group.workload) == 0) {
        return;
    }
    memset(&group, 0, sizeof group);
    memcpy(group.workload, workload, sizeof workload);
    printf("\n# %s; medians\n%-12s", workload, "engine");
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        printf(" %*s", COLUMN, metrics[columns[i]].name);
    }
    printf("\n%-12s", "");
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        printf(" %*s", COLUMN, metrics[columns[i]].simulated ? "(simulated)" : "(measured)");
    }
    printf("\n");
}

static void compare_hash_with_four(const json_t *record, const char *engine,
                                   const mb_metric_t *metrics) {
    static const int paper_percent[] = {0, 29, 65, 0};
    double *times = strcmp(engine, "hash") == 0   ? group.hash
                    : strcmp(engine, "four") == 0 ? group.four
                                                  : NULL;
    for (int path = 0; times != NULL && path < MB_OUTCOME_COUNT; path++) {
        times[path] = json_number_value(median_of(record, &metrics[path]));
    }
    if (times == NULL || group.hash[0] == 0 || group.four[0] == 0) {
        return;
    }
    printf("# time that hash saves over four:");
    for (int i = 0; i < MB_OUTCOME_COUNT; i++) {
        printf(" %.0f%%", 100 * (1 - group.hash[columns[i]] / group.four[columns[i]]));
    }
    printf(" (published for four-path by Moraru et al.:");
    for (int i = 0; i < MB_OUTCOME_COUNT; i++) {
        printf(" %d%%", paper_percent[i]);
    }
    printf(")\n");
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    if (json_array_size(swept) == 0 || strcmp(mb_json_get_text(record, "status"), "ok") != 0) {
        mb_table_reporter.print_case(record, swept, metrics);
        return;
    }
    const json_t *params = json_object_get(record, "params");
    const json_t *bins = json_object_get(params, "bins");
    const char *engine = mb_json_get_text(params, "engine");
    begin_group_if_new(params, metrics);
    printf("%-6s%-6s", engine, bins == NULL ? "" : mb_format_value(bins).text);
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        const json_t *median = median_of(record, &metrics[columns[i]]);
        printf(" %*s", COLUMN, median == NULL ? "unavailable" : mb_format_value(median).text);
    }
    printf("\n");
    compare_hash_with_four(record, engine, metrics);
}

const mb_reporter_t mb_sim_reporter = {mb_table_print_run, print_case};
