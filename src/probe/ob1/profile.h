/* One communicator's share of a profile. */
#ifndef MB_PROBE_OB1_PROFILE_H
#define MB_PROBE_OB1_PROFILE_H

#include "probe/store.h"
#include "trace/writer.h"

struct ompi_communicator_t;

/*
 * Two clock reads cost as much as a short search. So one search in this many is timed and stands
 * for the others, except that the search after a very deep one is always timed.
 */
enum { MB_SAMPLING_PERIOD = 64, MB_VERY_DEEP = 1024 };
#define MB_USUAL_ODDS (UINT32_MAX / MB_SAMPLING_PERIOD)

typedef struct {
    mb_profile_row_t *row;
    mb_stream_t *stream; /* NULL without a trace */
    struct ompi_communicator_t *comm;
    uint32_t lottery, winning_below[MB_QUEUE_COUNT];
} mb_ob1_profile_t;

extern uint64_t mb_ob1_clock_floor_ns;

/* Returns whether the communicator is profiled. */
bool mb_ob1_profile_attach(mb_ob1_profile_t *profile, struct ompi_communicator_t *comm);
void mb_ob1_profile_detach(mb_ob1_profile_t *profile);
void mb_ob1_profile_finish(void);

void mb_ob1_profile_name_engine(mb_ob1_profile_t *profile, const char *name);

static inline bool mb_ob1_profile_is_sample(const mb_ob1_profile_t *profile, mb_queue_id_t queue) {
    return profile->lottery <= profile->winning_below[queue];
}

/*
 * Time one search in 64. The step is irrational (2^32 divided by the golden ratio), so the sample
 * cannot lock onto a loop's period. Call it under the matching lock.
 */
static inline bool mb_ob1_profile_draw(mb_ob1_profile_t *profile, mb_queue_id_t queue) {
    profile->lottery += 0x9e3779b9U;
    return mb_ob1_profile_is_sample(profile, queue);
}

#endif
