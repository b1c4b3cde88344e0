/* One communicator's share of a profile. */
#ifndef MB_PROBE_OB1_PROFILE_H
#define MB_PROBE_OB1_PROFILE_H

#include "probe/recorder.h"

struct ompi_communicator_t;

typedef struct {
    mb_recorder_t recorder; /* its row is NULL without a profile */
    struct ompi_communicator_t *comm;
} mb_ob1_profile_t;

/* Returns whether the communicator is profiled. */
bool mb_ob1_profile_attach(mb_ob1_profile_t *profile, struct ompi_communicator_t *comm);
void mb_ob1_profile_detach(mb_ob1_profile_t *profile);
void mb_ob1_profile_finish(void);

void mb_ob1_profile_name_engine(mb_ob1_profile_t *profile, const char *name);

#endif
