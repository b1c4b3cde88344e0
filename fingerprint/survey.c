#include "survey.h"

#include <math.h>
#include <string.h>

#include "matchbench/statistics.h"

enum { LEAST_BATCHES = 5, MOST_BATCHES = 40, AGREEING_BATCHES = 3, ATTEMPTS = 3 };
/* A table of more buckets than this would go unnoticed, but would seldom collide either. */
enum { MOST_TAGS_TRIED = 65536, BAIT_DEPTH = 16384 };
static const double SECONDS_FOR_A_TIMING = 0.05, AGREEMENT = 1.2;
/* No list is passed in less than this for each entry. */
static const double LEAST_NS_FOR_AN_ENTRY = 0.5;

static const mb_tags_t TAG_0 = {0, 0};

static mb_timing_t time_messages(mb_test_queue_t *queue, mb_tags_t tags) {
    double times[MOST_BATCHES], deadline = MPI_Wtime() + SECONDS_FOR_A_TIMING;
    mb_timing_t timing = {0};
    for (size_t count = 1; count <= MOST_BATCHES; count++) {
        mb_timing_t batch = mb_test_queue_time_batch(queue, tags);
        if (count == 1 || batch.ns < timing.ns) {
            timing = batch;
        }
        times[count - 1] = batch.ns;
        mb_sort_doubles(times, count);
        if (count >= AGREEING_BATCHES) {
            timing.is_steady = times[AGREEING_BATCHES - 1] <= AGREEMENT * timing.ns;
            if ((timing.is_steady && count >= LEAST_BATCHES) || MPI_Wtime() > deadline) {
                break;
            }
        }
    }
    return timing;
}

static void time_curve(mb_test_queue_t *queue, double deadline, mb_curve_t *curve) {
    *curve = (mb_curve_t){.empty = time_messages(queue, TAG_0),
                          .steps_left_out = MB_DEPTHS - queue->depths};
    for (int step = 0; step < queue->depths && MPI_Wtime() < deadline; step++) {
        mb_test_queue_fill_to(queue, (int)mb_depth_at(step));
        curve->behind[step] = time_messages(queue, TAG_0);
    }
    mb_test_queue_clear(queue);
}

static void survey_kind(mb_test_queue_t *queue, bool is_unexpected, mb_entry_kind_t kind,
                        mb_tags_t filler_tags, double deadline, mb_survey_t *survey) {
    for (int attempt = 0; attempt < ATTEMPTS && MPI_Wtime() < deadline; attempt++) {
        mb_test_queue_begin(queue, is_unexpected, kind, filler_tags);
        time_curve(queue, deadline, &survey->curves[kind]);
        bool has_usual_cost = mb_curve_count_clean_steps(&survey->curves[kind]) > MB_USUAL_STEP;
        survey->passing[kind] =
            has_usual_cost ? mb_curve_judge(&survey->curves[kind]) : MB_PASSING_UNKNOWN;
        if (survey->passing[kind] != MB_PASSING_UNKNOWN) {
            return;
        }
    }
}

static int find_bait_depth(const mb_test_queue_t *queue) {
    int deepest = (int)mb_depth_at(queue->depths - 1);
    return deepest < BAIT_DEPTH ? deepest : BAIT_DEPTH;
}

/* Whether some of those tags pass the bait. One quick batch proves that none does. */
static bool is_slowed(mb_test_queue_t *queue, mb_tags_t tags, double usual_ns) {
    int slowed = tags.step == 0 ? MB_BATCH : 1;
    double limit = usual_ns + LEAST_NS_FOR_AN_ENTRY * find_bait_depth(queue) * slowed / MB_BATCH;
    for (int batch = 0; batch < LEAST_BATCHES; batch++) {
        if (mb_test_queue_time_batch(queue, tags).ns < limit) {
            return false;
        }
    }
    return true;
}

/* The quickest of many timings, since one that noise has inflated would hide every collision. */
static double find_usual_ns(const mb_curve_t *skipped) {
    double ns = skipped->empty.ns;
    for (int step = 0; step < MB_DEPTHS - skipped->steps_left_out; step++) {
        ns = fmin(ns, skipped->behind[step].ns);
    }
    return ns;
}

/*
 * The bait is a long queue of entries that all have tag 0. Only a message whose tag shares their
 * place has to pass them. Tags are tried a batch at a time, and singly where a batch is slow.
 */
static void find_colliding_tag(mb_test_queue_t *queue, bool is_unexpected, double deadline,
                               mb_survey_t *survey) {
    int last = queue->largest_tag < MOST_TAGS_TRIED ? queue->largest_tag : MOST_TAGS_TRIED;
    mb_test_queue_begin(queue, is_unexpected, MB_COLLIDING_TAGS, TAG_0);
    double usual_ns = find_usual_ns(&survey->curves[MB_OTHER_TAGS]);
    mb_test_queue_fill_to(queue, find_bait_depth(queue));
    int first = 1;
    for (; first + MB_BATCH - 1 <= last && MPI_Wtime() < deadline; first += MB_BATCH) {
        bool is_suspect = is_slowed(queue, (mb_tags_t){first, 1}, usual_ns);
        for (int tag = first; is_suspect && tag < first + MB_BATCH; tag++) {
            if (is_slowed(queue, (mb_tags_t){tag, 0}, usual_ns)) {
                survey->colliding_tag = survey->tags_tried = tag;
                survey->is_stride = 3 * tag <= queue->largest_tag &&
                                    is_slowed(queue, (mb_tags_t){2 * tag, 0}, usual_ns) &&
                                    is_slowed(queue, (mb_tags_t){3 * tag, 0}, usual_ns);
                mb_test_queue_clear(queue);
                return;
            }
        }
    }
    mb_test_queue_clear(queue);
    survey->tags_tried = first - 1;
    if (first + MB_BATCH - 1 > last) {
        survey->passing[MB_COLLIDING_TAGS] = MB_SKIPPED;
    }
}

static void survey_collisions(mb_test_queue_t *queue, bool is_unexpected, double deadline,
                              mb_survey_t *survey) {
    mb_passing_t *passing = &survey->passing[MB_COLLIDING_TAGS];
    for (int attempt = 0; attempt < ATTEMPTS && *passing == MB_PASSING_UNKNOWN; attempt++) {
        survey->colliding_tag = 0;
        find_colliding_tag(queue, is_unexpected, deadline, survey);
        if (survey->colliding_tag != 0) {
            survey_kind(queue, is_unexpected, MB_COLLIDING_TAGS,
                        (mb_tags_t){survey->colliding_tag, 0}, deadline, survey);
            if (*passing != MB_PASSED) { /* noise made that tag look slow */
                *passing = MB_PASSING_UNKNOWN;
                survey->colliding_tag = 0;
                survey->curves[MB_COLLIDING_TAGS] = (mb_curve_t){0};
            }
        }
    }
}

void mb_survey_queue(mb_test_queue_t *queue, bool is_unexpected, double seconds,
                     mb_survey_t *survey) {
    static const mb_tags_t other_tags = {1, 1};
    double deadline = MPI_Wtime() + seconds;
    memset(survey, 0, sizeof *survey);
    survey_kind(queue, is_unexpected, MB_OTHER_TAGS, other_tags, deadline, survey);
    survey_kind(queue, is_unexpected, MB_OTHER_SOURCES, other_tags, deadline, survey);
    survey_kind(queue, is_unexpected, MB_OTHER_COMMUNICATORS, other_tags, deadline, survey);
    survey_kind(queue, is_unexpected, MB_WILDCARDS, other_tags, deadline, survey);
    survey_kind(queue, is_unexpected, MB_ANY_TAG, other_tags, deadline, survey);
    if (survey->passing[MB_OTHER_TAGS] == MB_SKIPPED) {
        survey_collisions(queue, is_unexpected, deadline, survey);
    } else {
        /* Where every tag is passed, so are those that would collide. */
        survey->passing[MB_COLLIDING_TAGS] = survey->passing[MB_OTHER_TAGS];
    }
}

bool mb_survey_was_paused(const mb_survey_t *survey) {
    for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
        for (int step = 0; step < MB_DEPTHS; step++) {
            if (survey->passing[kind] != MB_SKIPPED &&
                survey->curves[kind].behind[step].is_paused) {
                return true;
            }
        }
    }
    return false;
}
