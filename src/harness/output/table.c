/* The standard table. It is drawn from the records, so the two cannot disagree. */
#include "matchbench/table.h"

#include <string.h>

#include "harness/common/text.h"

enum { BAR_WIDTH = 40, MIN_COLUMN = 9, METRIC_COLUMN = 26 };

static bool offload_is_requested; /* in the run whose cases are being printed */

static void print_warnings(const json_t *record) {
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(record, "warnings"), index, warning) {
        printf("# warning: %s\n", json_string_value(warning));
    }
}

void mb_table_print_run(const json_t *run) {
    const json_t *environment = json_object_get(run, "environment");
    const json_t *settings = json_object_get(run, "settings");
    printf("# %s, matchbench %s, %s\n", mb_json_get_text(run, "benchmark"),
           mb_json_get_text(run, "version"), mb_json_get_text(run, "started"));
    if (json_is_true(json_object_get(settings, "plan"))) {
        printf("# a plan: nothing was run or measured\n");
        return;
    }
    const char *library = mb_json_get_text(environment, "mpi_library");
    if (library[0] != '\0') {
        printf("# %.*s", (int)strcspn(library, ","), library);
        static const char *const details[] = {
            "pml",         "ucx_version",      "ranks", "thread_level", "probe",
            "probe_level", "openshmem_version"};
        for (size_t i = 0; i < sizeof details / sizeof *details; i++) {
            const json_t *value = json_object_get(environment, details[i]);
            if (value != NULL && !json_is_null(value)) {
                printf(", %s %s", details[i], mb_format_value(value).text);
            }
        }
        printf("\n");
    }
    printf("# %s; trials %s, warm-up %s\n", mb_json_get_text(environment, "cpu_model"),
           mb_format_value(json_object_get(settings, "trials")).text,
           mb_format_value(json_object_get(settings, "warmup")).text);
    const json_t *offload = json_object_get(environment, "offload");
    offload_is_requested = json_is_true(json_object_get(offload, "requested"));
    if (offload_is_requested) {
        printf("# hardware matching, level of evidence: %s\n",
               mb_json_get_text(offload, "evidence"));
    }
    print_warnings(run);
}

void mb_table_print_card_share(const json_t *record) {
    const json_t *tally = json_object_get(json_object_get(record, "observed"), "timed_matches");
    long long by_card = json_integer_value(json_object_get(tally, "by_card"));
    long long in_software = json_integer_value(json_object_get(tally, "in_software"));
    if ((!offload_is_requested && by_card == 0) ||
        strcmp(mb_json_get_text(record, "status"), "ok") != 0) {
        return;
    }
    if (by_card + in_software == 0) {
        printf("#   the card's share of the matches is unknown (%s)\n",
               tally == NULL ? "only the UCX probe sees it" : "no tagged message was counted");
        return;
    }
    printf("#   %sthe card made %lld of %lld timed matches (measured)\n",
           by_card == 0            ? "ran in software: "
           : by_card < in_software ? "ran mostly in software: "
                                   : "",
           by_card, by_card + in_software);
}

void mb_table_print_remarks(const json_t *record) {
    mb_table_print_card_share(record);
    print_warnings(record);
    if (strcmp(mb_json_get_text(record, "status"), "failed") == 0) {
        printf("# failed: %s\n", mb_json_get_text(record, "reason"));
    }
}

void mb_table_print_unavailable(const json_t *unavailable) {
    json_t *left = json_deep_copy(unavailable);
    while (json_object_size(left) > 0) {
        json_t *reason = json_incref(json_object_iter_value(json_object_iter(left)));
        const char *name, *separator = "# unavailable: ";
        json_t *value;
        json_object_foreach ((json_t *)unavailable, name, value) {
            if (json_equal(value, reason)) {
                printf("%s%s", separator, name);
                separator = ", ";
                json_object_del(left, name);
            }
        }
        printf(" (%s)\n", json_string_value(reason));
        json_decref(reason);
    }
    json_decref(left);
}

static void print_pairs(const char *prefix, const json_t *object) {
    char text[MB_MESSAGE_SIZE];
    mb_format_pairs(object, text, sizeof text);
    if (text[0] != '\0') {
        printf("%s%s\n", prefix, text);
    }
}

static int width_for(const char *heading, size_t least) {
    return (int)(strlen(heading) > least ? strlen(heading) : least);
}

static void print_objects(const json_t *rows) {
    const char *key;
    json_t *value, *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        if (index == 0) {
            printf("\n");
            json_object_foreach (row, key, value) {
                printf("  %*s", width_for(key, MIN_COLUMN), key);
            }
            printf("\n");
        }
        json_object_foreach (row, key, value) {
            printf("  %*s", width_for(key, MIN_COLUMN), mb_format_value(value).text);
        }
        printf("\n");
    }
}

static void print_histogram(const char *name, const json_t *histogram) {
    const json_t *counts = json_object_get(histogram, "counts");
    const json_t *edges = json_object_get(histogram, "lower_edges");
    json_int_t tallest = 1;
    size_t index;
    json_t *count;
    json_array_foreach (counts, index, count) {
        tallest = json_integer_value(count) > tallest ? json_integer_value(count) : tallest;
    }
    printf("\n  %s: searches of all trials, by %s (%s)\n", name,
           mb_json_get_text(histogram, "unit"), mb_json_get_text(histogram, "source"));
    bool begun = false;
    json_array_foreach (counts, index, count) {
        long long searches = json_integer_value(count);
        long long edge = json_integer_value(json_array_get(edges, index));
        begun |= searches > 0;
        if (begun) {
            char range[48];
            snprintf(range, sizeof range, edge < 2 ? "%lld" : "%lld-%lld", edge, 2 * edge - 1);
            int length = (int)((searches * BAR_WIDTH + tallest - 1) / tallest);
            printf("  %18s |%-*.*s %lld\n", range, BAR_WIDTH, length,
                   "========================================", searches);
        }
    }
}

static void print_metrics(const json_t *metrics) {
    const char *name;
    json_t *metric;
    if (json_object_size(metrics) > 0) {
        printf("\n  %-*s %12s %12s %12s  %-6s %s\n", METRIC_COLUMN, "metric", "median", "q1", "q3",
               "unit", "source");
    }
    json_object_foreach ((json_t *)metrics, name, metric) {
        printf("  %-*s %12s %12s %12s  %-6s %s\n", METRIC_COLUMN, name,
               mb_format_value(json_object_get(metric, "median")).text,
               mb_format_value(json_object_get(metric, "q1")).text,
               mb_format_value(json_object_get(metric, "q3")).text,
               mb_json_get_text(metric, "unit"), mb_json_get_text(metric, "source"));
    }
}

static void print_details(const json_t *record) {
    const char *name;
    json_t *value;
    print_pairs("\n", json_object_get(record, "params"));
    print_pairs("", json_object_get(record, "facts"));
    print_pairs("needs ", json_object_get(record, "needs"));
    mb_table_print_remarks(record);
    if (json_object_get(record, "plan") != NULL) {
        json_object_foreach (json_object_get(record, "facts"), name, value) {
            print_objects(value);
        }
        print_objects(json_object_get(record, "plan"));
    }
    print_metrics(json_object_get(record, "metrics"));
    mb_table_print_unavailable(json_object_get(record, "unavailable"));
    /* Posting to an empty queue is a miss of depth 0 every time, which makes a dull picture. */
    json_t *histograms = json_object_get(record, "histograms");
    json_object_foreach (histograms, name, value) {
        char depth_name[64];
        snprintf(depth_name, sizeof depth_name, "%.*s_depth", (int)(strrchr(name, '_') - name),
                 name);
        if (json_array_size(json_object_get(json_object_get(histograms, depth_name), "counts")) >
            1) {
            print_histogram(name, value);
        }
    }
}

static void print_sweep_heading(const json_t *record, const json_t *swept,
                                const mb_metric_t *metrics) {
    json_t *fixed = json_deep_copy(json_object_get(record, "params"));
    json_t *missing = json_object();
    size_t index;
    json_t *name;
    json_array_foreach (swept, index, name) {
        json_object_del(fixed, json_string_value(name));
    }
    print_pairs("# ", fixed);
    printf("# median [q1, q3], measured unless marked simulated; --details shows more\n");
    for (const mb_metric_t *metric = metrics; metric->name != NULL; metric++) {
        json_t *why = json_object_get(json_object_get(record, "unavailable"), metric->name);
        if (metric->main && why != NULL) {
            json_object_set(missing, metric->name, why);
        }
    }
    mb_table_print_unavailable(missing);
    json_array_foreach (swept, index, name) {
        printf("%-*s ", width_for(json_string_value(name), MIN_COLUMN), json_string_value(name));
    }
    for (const mb_metric_t *metric = metrics; metric->name != NULL; metric++) {
        if (metric->main) {
            char heading[96];
            snprintf(heading, sizeof heading, "%s%s", metric->name,
                     metric->simulated ? " (simulated)" : "");
            printf(" %*s", METRIC_COLUMN + 2, heading);
        }
    }
    printf("\n");
    json_decref(fixed);
    json_decref(missing);
}

static void print_sweep_row(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    size_t index;
    json_t *name;
    json_array_foreach (swept, index, name) {
        const char *key = json_string_value(name);
        printf("%-*s ", width_for(key, MIN_COLUMN),
               mb_format_value(json_object_get(json_object_get(record, "params"), key)).text);
    }
    for (const mb_metric_t *metric = metrics; metric->name != NULL; metric++) {
        const json_t *values = json_object_get(json_object_get(record, "metrics"), metric->name);
        char cell[160] = "n/a";
        if (values != NULL) {
            snprintf(cell, sizeof cell, "%s [%s, %s]",
                     mb_format_value(json_object_get(values, "median")).text,
                     mb_format_value(json_object_get(values, "q1")).text,
                     mb_format_value(json_object_get(values, "q3")).text);
        }
        if (metric->main) {
            printf(" %*s", METRIC_COLUMN + 2, cell);
        }
    }
    printf("\n");
    mb_table_print_remarks(record);
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    static bool heading_printed;
    if (strcmp(mb_json_get_text(record, "status"), "unsupported") == 0) {
        print_pairs("# not run: ", json_object_get(record, "params"));
    } else if (json_array_size(swept) == 0) {
        print_details(record);
    } else if (json_object_get(record, "plan") != NULL) {
        print_pairs("", json_object_get(record, "params"));
        print_pairs("    ", json_object_get(record, "facts"));
        print_pairs("    needs ", json_object_get(record, "needs"));
    } else {
        if (!heading_printed) {
            print_sweep_heading(record, swept, metrics);
            heading_printed = true;
        }
        print_sweep_row(record, swept, metrics);
    }
}

const mb_reporter_t mb_table_reporter = {mb_table_print_run, print_case};
