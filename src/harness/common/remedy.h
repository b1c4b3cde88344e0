/* Advice in the commands of whoever started this job: a person, or the driver. */
#ifndef MB_HARNESS_REMEDY_H
#define MB_HARNESS_REMEDY_H

#include <stdlib.h>

static inline const char *mb_choose_advice(const char *by_hand, const char *by_driver) {
    /* The driver marks each of its launches with this. */
    return getenv("MATCHBENCH_LAUNCH") != NULL ? by_driver : by_hand;
}

/* For a probe that is missing or stale. */
static inline const char *mb_choose_remedy(const char *by_hand) {
    return mb_choose_advice(by_hand, "see the variant's 'probe' and matchbench doctor");
}

#endif
