#include "findings.h"

#include <string.h>

#include "matchbench/json_text.h"
#include "matchbench/table.h"

static const char *const queue_names[] = {"posted", "unexpected"};
static const char *const structure_keys[] = {"posted_structure", "unexpected_structure"};
static const char *const kind_names[] = {"other_tags",          "colliding_tags", "other_sources",
                                         "other_communicators", "wildcards",      "any_tag"};
static const char *const passing_names[] = {"unknown", "skipped", "passed"};

#define SAY(sentences, ...) json_array_append_new(sentences, json_sprintf(__VA_ARGS__))

static uint32_t find_cliff(const mb_survey_t *survey, int kind) {
    return survey->passing[kind] == MB_PASSED ? mb_curve_find_cliff(&survey->curves[kind]) : 0;
}

static json_t *describe_kind(const mb_survey_t *survey, int kind) {
    const mb_curve_t *curve = &survey->curves[kind];
    json_t *timings = json_array();
    for (int step = 0; step < mb_curve_count_clean_steps(curve); step++) {
        json_array_append_new(timings, json_pack("{si sf sf sb}", "depth", (int)mb_depth_at(step),
                                                 "message_ns", curve->behind[step].ns, "entry_ns",
                                                 mb_curve_cost(curve, step), "steady",
                                                 curve->behind[step].is_steady));
    }
    uint32_t cliff = find_cliff(survey, kind);
    return json_pack("{ss so? so}", "verdict", passing_names[survey->passing[kind]], "cliff_after",
                     cliff == 0 ? NULL : json_integer(cliff), "timings", timings);
}

static json_t *describe_survey(const mb_survey_t *survey) {
    json_t *tag = survey->colliding_tag == 0 ? NULL : json_integer(survey->colliding_tag);
    json_t *found = json_pack("{ss sb so? sb si}", "source", "measured", "was_paused",
                              mb_survey_was_paused(survey), "colliding_tag", tag, "is_stride",
                              tag != NULL && survey->is_stride, "tags_tried", survey->tags_tried);
    for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
        json_object_set_new(found, kind_names[kind], describe_kind(survey, kind));
    }
    return found;
}

static double find_usual_cost(const mb_survey_t *survey, int kind) {
    return mb_curve_cost(&survey->curves[kind], MB_USUAL_STEP);
}

static void advise_on_list(const mb_survey_t *survey, int queue, json_t *sentences) {
    static const char *const habits[] = {
        "Avoid keeping many receives open and matching them out of order: an arrival passes every "
        "older receive",
        "Avoid letting messages pile up and receiving them out of order: a receive passes every "
        "older message"};
    const char *scope = " from its source", *remedy = " More communicators would split the queue.";
    if (survey->passing[MB_OTHER_COMMUNICATORS] == MB_PASSED) {
        scope = " of any communicator";
        remedy = " More communicators do not help.";
    } else if (survey->passing[MB_OTHER_COMMUNICATORS] == MB_PASSING_UNKNOWN) {
        scope = remedy = "";
    } else if (survey->passing[MB_OTHER_SOURCES] != MB_SKIPPED) {
        scope = survey->passing[MB_OTHER_SOURCES] == MB_PASSED ? " of its communicator" : "";
    }
    SAY(sentences, "%s%s, at %.1f ns each.%s", habits[queue], scope,
        find_usual_cost(survey, MB_OTHER_TAGS), remedy);
}

static void advise_on_table(const mb_survey_t *survey, int queue, json_t *sentences) {
    static const char *const entries[] = {"open receives", "waiting messages"};
    static const char *const wildcard_habits[] = {
        "Avoid keeping many MPI_ANY_SOURCE receives open: every arrival passes them",
        "Avoid MPI_ANY_SOURCE while many messages wait: such a receive passes them all"};
    static const char *const any_tag_habits[] = {
        "Avoid keeping many MPI_ANY_TAG receives open: arrivals from other sources pass them too",
        "Avoid MPI_ANY_TAG while many messages wait: such a receive passes other sources' too"};
    bool collides = survey->passing[MB_COLLIDING_TAGS] == MB_PASSED && survey->colliding_tag != 0;
    if (collides && survey->is_stride) {
        SAY(sentences,
            "Avoid many %s with tags a multiple of %d apart: they collide, and are passed at %.1f "
            "ns each.",
            entries[queue], survey->colliding_tag, find_usual_cost(survey, MB_COLLIDING_TAGS));
    } else if (collides) {
        SAY(sentences,
            "Avoid many %s with one tag: a few other tags collide with it, as %d does with 0, and "
            "pass them at %.1f ns each.",
            entries[queue], survey->colliding_tag, find_usual_cost(survey, MB_COLLIDING_TAGS));
    }
    if (survey->passing[MB_WILDCARDS] == MB_PASSED) {
        SAY(sentences, "%s, at %.1f ns each.", wildcard_habits[queue],
            find_usual_cost(survey, MB_WILDCARDS));
    }
    if (survey->passing[MB_ANY_TAG] == MB_PASSED) {
        SAY(sentences, "%s, at %.1f ns each.", any_tag_habits[queue],
            find_usual_cost(survey, MB_ANY_TAG));
    }
}

/* One sentence, on the first kind that has a cliff. */
static void advise_on_cliff(const mb_survey_t *survey, int queue, json_t *sentences) {
    for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
        uint32_t cliff = find_cliff(survey, kind);
        if (cliff != 0) {
            int last = mb_curve_count_clean_steps(&survey->curves[kind]) - 1;
            SAY(sentences,
                "The %s queue has a cliff after %d entries (%s): at %d, each costs %.1f ns.",
                queue_names[queue], (int)cliff, kind_names[kind], (int)mb_depth_at(last),
                mb_curve_cost(&survey->curves[kind], last));
            return;
        }
    }
}

static void advise(const mb_survey_t *survey, int queue, json_t *sentences) {
    const char *structure = mb_name_structure(survey->passing);
    if (survey->passing[MB_OTHER_TAGS] == MB_PASSED) {
        advise_on_list(survey, queue, sentences);
    } else {
        advise_on_table(survey, queue, sentences);
    }
    advise_on_cliff(survey, queue, sentences);
    if (strcmp(structure, "indexed") == 0) {
        SAY(sentences, "Nothing that was tried slows a search of the %s queue.",
            queue_names[queue]);
    } else if (strcmp(structure, "unknown") == 0) {
        SAY(sentences,
            "The structure of the %s queue is unknown: its times were too noisy, ran past "
            "--seconds, or fit none that this program knows. Try again on idle CPUs.",
            queue_names[queue]);
    }
}

void mb_findings_record(const mb_survey_t surveys[MB_QUEUES], json_t *observed) {
    json_t *sentences = json_array();
    for (int queue = 0; queue < MB_QUEUES; queue++) {
        json_object_set_new(observed, structure_keys[queue],
                            json_string(mb_name_structure(surveys[queue].passing)));
        json_object_set_new(observed, queue_names[queue], describe_survey(&surveys[queue]));
        advise(&surveys[queue], queue, sentences);
    }
    json_object_set_new(observed, "advice", sentences);
}

static void print_kind(const char *name, const json_t *kind) {
    static const size_t shown_steps[] = {MB_USUAL_STEP, MB_USUAL_STEP + 3, MB_DEPTHS - 1};
    const char *verdict = mb_json_get_text(kind, "verdict");
    printf("  %-20s %-8s", name, verdict);
    for (size_t i = 0; i < sizeof shown_steps / sizeof *shown_steps; i++) {
        const json_t *timing = json_array_get(json_object_get(kind, "timings"), shown_steps[i]);
        if (timing == NULL || strcmp(verdict, passing_names[MB_PASSING_UNKNOWN]) == 0) {
            printf(" %9s", "-");
        } else {
            printf(" %9.1f", json_number_value(json_object_get(timing, "entry_ns")));
        }
    }
    printf(" %12s\n", mb_format_value(json_object_get(kind, "cliff_after")).text);
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    (void)swept;
    (void)metrics;
    const json_t *observed = json_object_get(record, "observed");
    char params[MB_MESSAGE_SIZE];
    mb_format_pairs(json_object_get(record, "params"), params, sizeof params);
    printf("# %s\n", params);
    mb_table_print_remarks(record);
    if (!json_is_true(json_object_get(record, "verified"))) {
        return;
    }
    for (int queue = 0; queue < MB_QUEUES; queue++) {
        printf("\nThe %s queue: %s\n", queue_names[queue],
               mb_json_get_text(observed, structure_keys[queue]));
        printf("  %-29s %9s %9s %9s %12s\n", "ns for each entry (measured)", "at 1,024", "at 8,192",
               "at 65,536", "cliff after");
        for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
            const json_t *found = json_object_get(observed, queue_names[queue]);
            print_kind(kind_names[kind], json_object_get(found, kind_names[kind]));
        }
    }
    printf("\n");
    size_t index;
    json_t *sentence;
    json_array_foreach (json_object_get(observed, "advice"), index, sentence) {
        printf("%s\n", json_string_value(sentence));
    }
}

const mb_reporter_t mb_findings_reporter = {mb_table_print_run, print_case};
