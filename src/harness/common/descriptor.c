#include "harness/common/descriptor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/common/text.h"

enum { USUAL_RANKS = 2 };

const char *const mb_probe_level_names[] = {"off", "depth", "time", NULL};

/* The harness itself may add these to a case of any MPI program. */
static const mb_param_t harness_params[] = {
    {"engine_requested", {.treatment = true}},
    {"ranks", {.axis = true}},
    {0},
};

static mb_status_t check_tables(const mb_benchmark_t *benchmark, mb_error_t *error) {
    for (int i = 0; benchmark->options[i].name != NULL; i++) {
        if (i == MB_MAX_OPTIONS) {
            return MB_FAIL(error, MB_FAILED, "its descriptor has more than %d options", i);
        }
    }
    for (int i = 0; benchmark->metrics[i].name != NULL; i++) {
        if (i == MB_MAX_METRICS) {
            return MB_FAIL(error, MB_FAILED, "its descriptor has more than %d metrics", i);
        }
        if (benchmark->metrics[i].unit == NULL) {
            return MB_FAIL(error, MB_FAILED, "its metric %s has no unit",
                           benchmark->metrics[i].name);
        }
        if (!isfinite(benchmark->metrics[i].floor) || benchmark->metrics[i].floor < 0) {
            return MB_FAIL(error, MB_FAILED, "its metric %s needs a finite floor of 0 or more",
                           benchmark->metrics[i].name);
        }
    }
    return MB_OK;
}

mb_status_t mb_descriptor_check(const mb_benchmark_t *benchmark, mb_error_t *error) {
    if (benchmark->options == NULL || benchmark->metrics == NULL) {
        return MB_FAIL(error, MB_FAILED, "its descriptor needs both .options and .metrics");
    }
    const struct {
        const char *name;
        bool is_set;
    } steps[] = {
        {"validate", benchmark->validate != NULL}, {"state_needs", benchmark->state_needs != NULL},
        {"setup", benchmark->setup != NULL},       {"trial", benchmark->trial != NULL},
        {"verify", benchmark->verify != NULL},     {"teardown", benchmark->teardown != NULL},
    };
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (!steps[i].is_set) {
            return MB_FAIL(error, MB_FAILED, "its descriptor has no .%s step", steps[i].name);
        }
    }
    return check_tables(benchmark, error);
}

/* For json_pack's "o*", which leaves out a key whose value is NULL. */
static json_t *true_or_absent(bool holds) {
    return holds ? json_true() : NULL;
}

static const char *name_param_role(const mb_param_traits_t *traits) {
    return traits->treatment ? "treatment" : "workload";
}

const char *mb_descriptor_name_role(const mb_option_t *option) {
    if (option->is_control) {
        return "control";
    }
    return option->param == NULL ? "setting" : name_param_role(&option->traits);
}

/* Takes `plain`, which may be NULL. */
static json_t *describe_param(const mb_param_traits_t *traits, json_t *plain) {
    return json_pack("{ss ss* so* so* so* so* ss* ss*}", "role", name_param_role(traits), "title",
                     traits->title, "plain", plain, "axis", true_or_absent(traits->axis),
                     "alongside", true_or_absent(traits->alongside), "in_curve_name",
                     true_or_absent(traits->in_curve_name), "apart_on", traits->apart_on,
                     "order_by", traits->order_by);
}

/* Through the option's own parser, so that the value is spelt as a case's params spell it. */
static mb_status_t read_plain_value(const mb_option_t *option, json_t **plain, mb_error_t *error) {
    mb_values_t values = {NULL, 0};
    mb_status_t status = mb_option_parse_values(option, option->traits.plain, &values, error);
    if (status != MB_OK) {
        status = MB_FAIL(error, MB_FAILED, "the plain value of --%s is declared wrongly: %s",
                         option->name, error->message);
    } else if (values.count != 1) {
        status = MB_FAIL(error, MB_FAILED, "--%s must declare one plain value", option->name);
    } else {
        mb_option_t at_start = *option;
        at_start.offset = 0;
        *plain = mb_json_option_value(&at_start, &values.items[0]);
    }
    free(values.items);
    return status;
}

static void add_params(json_t *params, const mb_param_t *table) {
    for (const mb_param_t *param = table; param != NULL && param->name != NULL; param++) {
        const char *plain = param->traits.plain;
        json_object_set_new(
            params, param->name,
            describe_param(&param->traits, plain == NULL ? NULL : mb_json_word(plain)));
    }
}

mb_status_t mb_descriptor_build(const mb_benchmark_t *benchmark, const mb_option_set_t *sets,
                                size_t set_count, json_t **descriptor, mb_error_t *error) {
    json_t *params = json_object();
    *descriptor =
        json_pack("{ss* ss* so* so}", "title", benchmark->title, "family", benchmark->family,
                  "baseline", true_or_absent(benchmark->baseline), "params", params);
    for (const mb_option_set_t *set = sets; set < sets + set_count; set++) {
        for (const mb_option_t *option = set->table; option->name != NULL; option++) {
            if (option->param == NULL) {
                continue;
            }
            json_t *plain = NULL;
            if (option->traits.plain != NULL) {
                MB_TRY(read_plain_value(option, &plain, error));
            }
            json_object_set_new(params, option->param, describe_param(&option->traits, plain));
        }
    }
    if (!benchmark->without_mpi) {
        add_params(params, harness_params);
    }
    add_params(params, benchmark->added_params);
    return MB_OK;
}

static bool is_gated(const mb_metric_t *metric) {
    if (metric->gate == MB_GATE_USUAL) {
        return metric->main && strcmp(metric->unit, "ratio") != 0;
    }
    return metric->gate == MB_GATE_ALWAYS;
}

json_t *mb_descriptor_describe_metric(const mb_metric_t *metric) {
    static const char *const replay_figures[] = {NULL, "entries", "entries_over_ideal",
                                                 "max_depth"};
    return json_pack("{ss ss ss ss sb sb sb ss ss* ss* so*}", "title",
                     metric->title != NULL ? metric->title : metric->name, "unit", metric->unit,
                     "better", metric->higher_is_better ? "higher" : "lower", "source",
                     metric->simulated ? "simulated" : "measured", "main", metric->main, "gated",
                     is_gated(metric), "plotted", is_gated(metric) || metric->plotted,
                     "needs_probe", mb_probe_level_names[metric->needs_probe], "ideal_fact",
                     metric->ideal_fact, "from_replay", replay_figures[metric->from_replay],
                     "floor", metric->floor > 0 ? mb_json_number(metric->floor) : NULL);
}

int mb_descriptor_find_usual_ranks(const mb_benchmark_t *benchmark) {
    if (benchmark->without_mpi) {
        return 0;
    }
    return benchmark->usual_ranks > 0 ? benchmark->usual_ranks : USUAL_RANKS;
}
