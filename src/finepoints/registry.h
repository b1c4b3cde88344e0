/* From a request handle to its channel. Only finding needs no lock. */
#ifndef FP_REGISTRY_H
#define FP_REGISTRY_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

bool fp_registry_add(fp_channel_t *channel);
void fp_registry_remove(fp_channel_t *channel);
fp_channel_t *fp_registry_find(MPI_Request handle);
/* The oldest, or NULL. */
fp_channel_t *fp_registry_first(void);

#pragma GCC visibility pop

#endif
