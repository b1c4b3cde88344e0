/* From samples to the metrics and histograms of a case record. */
#include "harness/measurement.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "harness/common/text.h"
#include "matchbench/job.h"
#include "matchbench/statistics.h"

mb_measurement_t mb_measurement_begin(const mb_run_t *run) {
    return (mb_measurement_t){
        .run = run, .trials = run->command.settings.trials, .warnings = json_array()};
}

static bool belongs_to_pass(const mb_measurement_t *measurement, int metric) {
    bool is_counted =
        measurement->run->command.benchmark->metrics[metric].needs_probe > MB_PROBE_OFF;
    return measurement->pass != (is_counted ? MB_PASS_TIMED : MB_PASS_COUNTED);
}

void mb_case_sample(mb_case_t *c, int metric, double value) {
    mb_samples_t *samples = &c->measurement->samples[metric];
    if (c->warming_up || c->rank != 0 || samples->count == c->measurement->trials ||
        !belongs_to_pass(c->measurement, metric)) {
        return;
    }
    if (samples->values == NULL) {
        samples->values = calloc(c->measurement->trials, sizeof *samples->values);
    }
    if (samples->values == NULL) {
        mb_abandon(MB_FAILED, "out of memory for the samples");
    }
    samples->values[samples->count++] = value;
    if (!isfinite(value) && samples->why_unavailable[0] == '\0') {
        mb_case_set_unavailable(c, metric, "a trial was too short for the timer");
    }
}

void mb_case_set_unavailable(mb_case_t *c, int metric, const char *reason) {
    if (!belongs_to_pass(c->measurement, metric)) {
        return;
    }
    mb_samples_t *samples = &c->measurement->samples[metric];
    snprintf(samples->why_unavailable, sizeof samples->why_unavailable, "%s",
             reason == NULL ? "" : reason);
}

void mb_case_warn(mb_case_t *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_t *warning = json_vsprintf(format, arguments);
    va_end(arguments);
    json_t *warnings = c->measurement->warnings;
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (json_equal(json_array_get(warnings, i), warning)) {
            json_decref(warning); /* an earlier turn has said it */
            return;
        }
    }
    json_array_append_new(warnings, warning);
}

static const char *find_why_unavailable(const mb_case_t *c, const mb_metric_t *metric,
                                        const mb_samples_t *samples) {
    const mb_run_t *run = c->measurement->run;
    if (metric->needs_probe > MB_PROBE_OFF && run->probe == NULL) {
        return run->why_no_probe.message;
    }
    if (metric->needs_probe > c->probe) {
        return metric->needs_probe == MB_PROBE_TIME ? "searches are timed only with --probe time"
                                                    : "counting is off (--probe off)";
    }
    if (samples->why_unavailable[0] != '\0') {
        return samples->why_unavailable;
    }
    return samples->count < c->measurement->trials ? "this case does not measure it" : NULL;
}

/* Sorts the samples, once their order has been recorded. */
static json_t *summarise_metric(const mb_metric_t *metric, const mb_samples_t *samples) {
    json_t *values = json_array();
    for (size_t i = 0; i < samples->count; i++) {
        json_array_append_new(values, mb_json_number(samples->values[i]));
    }
    mb_sort_doubles(samples->values, samples->count);
    json_t *summary = mb_descriptor_describe_metric(metric);
    json_object_set_new(summary, "samples", values);
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {{"median", 0.5}, {"q1", 0.25}, {"q3", 0.75}};
    for (size_t i = 0; i < sizeof quantiles / sizeof *quantiles; i++) {
        double value = mb_quantile_of_sorted(samples->values, samples->count, quantiles[i].share);
        json_object_set_new(summary, quantiles[i].name, mb_json_number(value));
    }
    return summary;
}

static void add_histogram(json_t *histograms, const char *outcome, const char *quantity,
                          const char *unit, const mb_histogram_t *histogram) {
    int last = MB_HISTOGRAM_BINS - 1;
    while (last >= 0 && histogram->bins[last] == 0) {
        last--;
    }
    if (last < 0) {
        return;
    }
    json_t *edges = json_array();
    json_t *counts = json_array();
    for (int bin = 0; bin <= last; bin++) {
        json_array_append_new(edges, json_integer((json_int_t)mb_histogram_lower_edge(bin)));
        json_array_append_new(counts, json_integer((json_int_t)histogram->bins[bin]));
    }
    char name[64];
    snprintf(name, sizeof name, "%s_%s", outcome, quantity);
    json_object_set_new(histograms, name,
                        json_pack("{ss ss so so}", "unit", unit, "source", "measured",
                                  "lower_edges", edges, "counts", counts));
}

void mb_measurement_summarise(const mb_case_t *c, json_t *record) {
    static const char *const outcomes[] = MB_OUTCOME_NAMES;
    const mb_measurement_t *measurement = c->measurement;
    const mb_metric_t *metrics = measurement->run->command.benchmark->metrics;
    json_t *unavailable = json_object();
    for (int i = 0; metrics[i].name != NULL; i++) {
        const char *why = find_why_unavailable(c, &metrics[i], &measurement->samples[i]);
        if (why != NULL) {
            json_object_set_new(unavailable, metrics[i].name, mb_json_text(why));
        } else {
            json_object_set_new(json_object_get(record, "metrics"), metrics[i].name,
                                summarise_metric(&metrics[i], &measurement->samples[i]));
        }
    }
    json_object_set_new(record, "unavailable", unavailable);

    json_t *histograms = json_object_get(record, "histograms");
    for (int outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        const mb_search_counts_t *counts = &measurement->counts.searches[outcome];
        add_histogram(histograms, outcomes[outcome], "depth", "items", &counts->depth_histogram);
        add_histogram(histograms, outcomes[outcome], "time", "ns", &counts->time_histogram);
    }
}

void mb_measurement_release(mb_measurement_t *measurement) {
    for (int i = 0; i < MB_MAX_METRICS; i++) {
        free(measurement->samples[i].values);
    }
    json_decref(measurement->warnings);
}
