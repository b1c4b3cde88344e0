/* The standard table, or under -o SMB's line: the settings, and then one rate for each pattern. */
#include <inttypes.h>
#include <math.h>

#include "matchbench/json_text.h"
#include "matchbench/table.h"
#include "smb/smb.h"

static struct {
    json_t *run;  /* held back until the first case says which form is wanted */
    json_t *line; /* the params of the open line, without the pattern */
} rows;

void mb_smb_ask_for_line(mb_case_t *c, const char *extra, const char *metric) {
    const mb_smb_config_t *config = c->config;
    if (config->machine_readable) {
        json_object_set_new(c->facts, "smb_settings",
                            json_sprintf("%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
                                         " %" PRIu64 " %" PRIu64 " %s",
                                         c->ranks, config->peers, config->iterations,
                                         config->messages, config->size, config->cache,
                                         config->ranks_per_node, extra));
        json_object_set_new(c->facts, "smb_metric", json_string(metric));
    }
}

static void hold_run(const json_t *run) {
    rows.run = json_deep_copy(run);
}

static void end_line(void) {
    if (rows.line != NULL) {
        printf("\n");
    }
    json_decref(rows.line);
    rows.line = NULL;
}

/* Standard output must hold numbers alone. */
static void print_warnings_aside(const json_t *record) {
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(record, "warnings"), index, warning) {
        fprintf(stderr, "# warning: %s\n", json_string_value(warning));
    }
}

static void add_to_line(const json_t *record, const json_t *facts) {
    json_t *line = json_deep_copy(json_object_get(record, "params"));
    json_object_del(line, "pattern");
    if (!json_equal(line, rows.line)) {
        end_line();
        printf("%s", mb_json_get_text(facts, "smb_settings"));
    }
    json_decref(rows.line);
    rows.line = line;
    const json_t *metric =
        json_object_get(json_object_get(record, "metrics"), mb_json_get_text(facts, "smb_metric"));
    printf("%.2f ",
           metric == NULL ? (double)NAN : json_number_value(json_object_get(metric, "median")));
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    const json_t *facts = json_object_get(record, "facts");
    if (json_object_get(facts, "smb_settings") != NULL) {
        print_warnings_aside(rows.run);
        print_warnings_aside(record);
        add_to_line(record, facts);
    } else {
        if (rows.run != NULL) {
            mb_table_print_run(rows.run);
        }
        mb_table_reporter.print_case(record, swept, metrics);
    }
    json_decref(rows.run);
    rows.run = NULL;
}

const mb_reporter_t mb_smb_reporter = {hold_run, print_case, end_line};
