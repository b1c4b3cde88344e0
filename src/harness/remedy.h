/* How to get a probe, in the commands of whoever started this job: a person, or the driver. */
#ifndef MB_HARNESS_REMEDY_H
#define MB_HARNESS_REMEDY_H

#include <stdlib.h>

static inline const char *mb_choose_remedy(const char *by_hand) {
    /* The driver marks each of its launches with this. */
    if (getenv("MATCHBENCH_LAUNCH") != NULL) {
        return "see the variant's 'probe' and matchbench doctor";
    }
    return by_hand;
}

#endif
