#include "harness/output/help.h"

#include <string.h>

static const char *const type_names[] = {
    [MB_OPT_FLAG] = "flag",   [MB_OPT_COUNT] = "count",   [MB_OPT_SIZE] = "size",
    [MB_OPT_REAL] = "number", [MB_OPT_CHOICE] = "choice", [MB_OPT_SHAPE] = "shape",
    [MB_OPT_TEXT] = "text",
};

static void print_option(const mb_option_t *option) {
    static const char *const placeholders[] = {
        [MB_OPT_FLAG] = "",      [MB_OPT_COUNT] = " N", [MB_OPT_SIZE] = " SIZE",
        [MB_OPT_REAL] = " X",    [MB_OPT_CHOICE] = "",  [MB_OPT_SHAPE] = " SHAPE",
        [MB_OPT_TEXT] = " TEXT",
    };
    printf("  ");
    if (option->letter != '\0') {
        printf("-%c, ", option->letter);
    }
    printf("--%s%s", option->name, placeholders[option->type]);
    for (int i = 0; option->choices != NULL && option->choices[i] != NULL; i++) {
        printf("%c%s", i == 0 ? ' ' : '|', option->choices[i]);
    }
    printf("%s\n      %s", option->param != NULL ? " *" : "", option->help);
    if (option->fallback != NULL) {
        printf(" (default %s)", option->fallback);
    }
    printf("\n");
}

void mb_print_help(const mb_command_t *command) {
    static const char *const headings[] = {"Options", "Matching and threads", "Every benchmark"};
    const mb_benchmark_t *benchmark = command->benchmark;
    printf("Usage: %s%s [options]\n\n%s\n", benchmark->without_mpi ? "" : "mpirun -np N ",
           benchmark->name, benchmark->summary);
    if (!benchmark->without_mpi) {
        printf("Ranks: %s.\n", benchmark->ranks);
    }
    for (int set = 0; set < MB_SET_COUNT; set++) {
        const mb_option_t *table = command->sets[set].table;
        for (const mb_option_t *option = table; option->name != NULL; option++) {
            if (option == table) {
                printf("\n%s:\n", headings[set]);
            }
            print_option(option);
        }
    }
    printf("\n* takes a list (1,8,64 or 2x2,4x4 or --flag=off,on) or a doubling range (1:1024),\n"
           "  and every combination runs. Sizes look like 8, 16K, 16KiB or 1m.\n\nMetrics:\n");
    for (const mb_metric_t *metric = benchmark->metrics; metric->name != NULL; metric++) {
        printf("  %-26s %s\n", metric->name, metric->help);
    }
    printf("\nExit status: 0 ok, 1 failed, 2 bad input, 77 this stack cannot run it, 124 timed "
           "out.\n");
}

static json_t *describe_option(const mb_option_t *option) {
    json_t *description =
        json_pack("{ss ss ss? ss ss? ss sb sb}", "name", option->name, "type",
                  type_names[option->type], "default", option->fallback, "help", option->help,
                  "param", option->param, "role", mb_descriptor_name_role(option), "own_syntax",
                  option->parse != NULL, "alias", option->is_alias);
    if (option->letter != '\0') {
        json_object_set_new(description, "letter", json_stringn(&option->letter, 1));
    }
    if (option->choices != NULL) {
        json_t *choices = json_array();
        for (const char *const *choice = option->choices; *choice != NULL; choice++) {
            json_array_append_new(choices, json_string(*choice));
        }
        json_object_set_new(description, "choices", choices);
    }
    if (option->type == MB_OPT_COUNT || option->type == MB_OPT_SIZE ||
        option->type == MB_OPT_REAL) {
        json_object_set_new(description, "min", json_integer((json_int_t)option->min));
        json_object_set_new(description, "max", json_integer((json_int_t)mb_option_max(option)));
    }
    return description;
}

static const char *name_runtime(const mb_benchmark_t *benchmark) {
    return benchmark->runtime != NULL ? benchmark->runtime->name
           : benchmark->without_mpi   ? "none"
                                      : "mpi";
}

void mb_print_description(const mb_command_t *command) {
    const mb_benchmark_t *benchmark = command->benchmark;
    json_t *options = json_array();
    for (int set = 0; set < MB_SET_COUNT; set++) {
        for (const mb_option_t *option = command->sets[set].table; option->name != NULL; option++) {
            json_array_append_new(options, describe_option(option));
        }
    }
    json_t *metrics = json_array();
    for (const mb_metric_t *metric = benchmark->metrics; metric->name != NULL; metric++) {
        json_t *entry = json_pack("{ss ss}", "name", metric->name, "help", metric->help);
        json_t *traits = mb_descriptor_describe_metric(metric);
        json_object_update(entry, traits);
        json_decref(traits);
        json_array_append_new(metrics, entry);
    }
    json_t *description = json_pack(
        "{si ss ss ss ss si sb ss sb sb ss so so sO}", "schema", MB_SCHEMA_VERSION, "benchmark",
        benchmark->name, "version", MB_VERSION, "summary", benchmark->summary, "ranks",
        benchmark->ranks, "usual_ranks", mb_descriptor_find_usual_ranks(benchmark), "uses_mpi",
        !benchmark->without_mpi, "runtime", name_runtime(benchmark), "threaded",
        benchmark->threaded, "across_hosts", benchmark->across_hosts, "default_engine",
        benchmark->engine != NULL ? benchmark->engine : "stock", "options", options, "metrics",
        metrics, "descriptor", command->descriptor);
    json_dumpf(description, stdout, JSON_INDENT(2));
    printf("\n");
    json_decref(description);
}
