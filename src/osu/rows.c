/* OSU's rows. Every other line is blank or starts with '#'. */
#include "osu/rows.h"

#include <math.h>
#include <string.h>

#include "matchbench/json_text.h"
#include "matchbench/table.h"

static struct {
    bool shows_rate;
    char block[MB_MESSAGE_SIZE]; /* the params that the rows since the last heading share */
    mb_label_t depth;            /* as last printed */
} rows;

static void print_run(const json_t *run) {
    rows.shows_rate = strcmp(mb_json_get_text(run, "benchmark"), "tagmatch_mbw_mr") == 0;
    mb_table_print_run(run);
}

static const json_t *find_median(const json_t *record, const mb_metric_t *metric) {
    return json_object_get(json_object_get(json_object_get(record, "metrics"), metric->name),
                           "median");
}

static bool is_set(const json_t *record, const char *param) {
    return json_is_true(json_object_get(json_object_get(record, "params"), param));
}

/* A barrier has none, and OSU then prints no column for it. */
static const json_t *find_size(const json_t *record) {
    return json_object_get(json_object_get(record, "params"), "size");
}

static void print_heading(const json_t *record, const mb_metric_t *metrics) {
    bool is_latency = !metrics[MB_OSU_FIGURE].higher_is_better;
    const json_t *colliders = json_object_get(json_object_get(record, "facts"), "colliders");
    const char *why_no_depth =
        mb_json_get_text(json_object_get(record, "unavailable"), "items_searched");
    printf("\n# %s\n", rows.block);
    if (json_is_integer(colliders)) {
        printf("# colliders: %s\n", mb_format_value(colliders).text);
    }
    if (why_no_depth[0] != '\0') {
        printf("# rows are measured; items_searched is unavailable (%s)\n", why_no_depth);
    }
    printf(find_size(record) == NULL ? "%.1s%17s" : "%-10s%18s", "# Size",
           is_latency        ? "Avg Latency(us)"
           : rows.shows_rate ? "MB/s"
                             : "Bandwidth (MB/s)");
    if (rows.shows_rate) {
        printf("%18s", "Messages/s");
    }
    if (is_set(record, "validation")) {
        printf("%18s", "Validation");
    }
    for (int i = 0; is_set(record, "tail") && i < 3; i++) {
        printf(is_latency ? "  P%d Tail Lat(us)" : " P%d Tail BW(MB/s)", (int[]){50, 90, 99}[i]);
    }
    printf("\n");
}

/* A case that failed has no figure, and a script must not find one. */
static void print_figure(const json_t *record, const mb_metric_t *metric) {
    const json_t *median = find_median(record, metric);
    printf("%18.2f", median == NULL ? (double)NAN : json_number_value(median));
}

static void print_row(const json_t *record, const mb_metric_t *metrics) {
    if (find_size(record) != NULL) {
        printf("%-10d", (int)json_integer_value(find_size(record)));
    }
    print_figure(record, &metrics[MB_OSU_FIGURE]);
    if (rows.shows_rate) {
        print_figure(record, &metrics[MB_OSU_RATE]);
    }
    if (is_set(record, "validation")) {
        printf("%18s", json_is_true(json_object_get(record, "verified")) ? "Pass" : "Fail");
    }
    for (int i = 0; is_set(record, "tail") && i < 3; i++) {
        print_figure(record, &metrics[MB_OSU_P50 + i]);
    }
    printf("\n");
}

static void print_notes(const json_t *record, const mb_metric_t *metrics) {
    static const int every_row[] = {MB_OSU_SEARCH_TIME, MB_OSU_BARE};
    const json_t *depth = find_median(record, &metrics[MB_OSU_ITEMS]);
    if (depth != NULL && strcmp(mb_format_value(depth).text, rows.depth.text) != 0) {
        rows.depth = mb_format_value(depth);
        printf("#   items_searched %s (measured; shown again where it changes)\n", rows.depth.text);
    }
    for (size_t i = 0; i < sizeof every_row / sizeof *every_row; i++) {
        const mb_metric_t *metric = &metrics[every_row[i]];
        if (find_median(record, metric) != NULL) {
            printf("#   %s %s (measured)\n", metric->name,
                   mb_format_value(find_median(record, metric)).text);
        }
    }
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics,
                       bool with_notes) {
    const char *status = mb_json_get_text(record, "status");
    if (strcmp(status, "unsupported") == 0) {
        mb_table_reporter.print_case(record, swept, metrics);
        return;
    }
    char block[MB_MESSAGE_SIZE];
    json_t *shared = json_deep_copy(json_object_get(record, "params"));
    json_object_del(shared, "size");
    mb_format_pairs(shared, block, sizeof block);
    json_decref(shared);
    bool is_new_block = strcmp(block, rows.block) != 0;
    if (is_new_block) {
        memcpy(rows.block, block, sizeof block);
        rows.depth.text[0] = '\0';
        print_heading(record, metrics);
    }
    print_row(record, metrics);
    if (with_notes) {
        print_notes(record, metrics);
    }
    if (is_new_block || strcmp(status, "ok") != 0) {
        mb_table_print_remarks(record);
    } else {
        mb_table_print_card_share(record);
    }
}

static void print_plain_case(const json_t *record, const json_t *swept,
                             const mb_metric_t *metrics) {
    print_case(record, swept, metrics, false);
}

static void print_case_with_notes(const json_t *record, const json_t *swept,
                                  const mb_metric_t *metrics) {
    print_case(record, swept, metrics, true);
}

const mb_reporter_t mb_osu_reporter = {print_run, print_plain_case};
const mb_reporter_t mb_osu_depth_reporter = {print_run, print_case_with_notes};
