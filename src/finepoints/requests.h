/* What the calls on one request share with those on arrays. These take the lock themselves. */
#ifndef FP_REQUESTS_H
#define FP_REQUESTS_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

/* Makes progress. An inactive request is done too. */
bool fp_request_is_done(fp_channel_t *channel);
int fp_request_collect(fp_channel_t *channel, MPI_Request *request, MPI_Status *status);
/* Between two polls of a wait. */
void fp_pause(unsigned *polls);

#pragma GCC visibility pop

#endif
