/* One round of the timing benchmark: compute, send, acknowledge and verify. */
#ifndef MB_PARTITIONED_ROUNDS_H
#define MB_PARTITIONED_ROUNDS_H

#include "partitioned.h"

/* The state of a case. */
typedef struct {
    mb_link_end_t end;
    const mb_mode_t *mode;
    bool sleeps;
    uint64_t rounds;
    double *delays;   /* of this trial's threads */
    double *arrivals; /* on the receiver's clock; NAN until then */
    mb_status_t data_status;
} mb_rounds_t;

/* Gives the completion time in seconds. */
double mb_time_round(mb_case_t *c, const mb_mode_t *mode, mb_link_end_t *end);
/* Gives the share of the partitions that the receiver saw before the last ready call. */
double mb_watch_round(mb_case_t *c);

#endif
