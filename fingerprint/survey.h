/* The experiments on one queue. Rank 0 runs them. */
#ifndef MB_FINGERPRINT_SURVEY_H
#define MB_FINGERPRINT_SURVEY_H

#include "queue.h"

typedef struct {
    mb_curve_t curves[MB_ENTRY_KINDS];
    mb_passing_t passing[MB_ENTRY_KINDS];
    int colliding_tag; /* the least that shares the place of tag 0, or 0 where none was found */
    bool is_stride;    /* its multiples collide too */
    int tags_tried;
} mb_survey_t;

/* What it has not settled after `seconds` stays unknown. */
void mb_survey_queue(mb_test_queue_t *queue, bool is_unexpected, double seconds,
                     mb_survey_t *survey);

/* Whether a pause has cut short the costs of some kind that searches may pass. */
bool mb_survey_was_paused(const mb_survey_t *survey);

#endif
