/* Errors, info keys and the clock. */
#ifndef FP_SUPPORT_H
#define FP_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "finepoints/onward.h"
#include "matchbench/finepoints.h"

#pragma GCC visibility push(hidden)

enum { FP_CACHE_LINE = 64, FP_INFO_VALUE_SIZE = 32 };

/* Gives the error back, after the communicator's handler has had it. */
int fp_raise(MPI_Comm comm, int error);

bool fp_info_get(MPI_Info info, const char *key, char value[FP_INFO_VALUE_SIZE]);
/* False where the key holds anything but a whole number. An absent key leaves *value alone. */
bool fp_info_get_number(MPI_Info info, const char *key, uint64_t *value);

uint64_t fp_read_clock_ns(void);

/* Cancels a receive, if there is one, and waits until it is gone. */
void fp_withdraw_receive(MPI_Request *request);

#pragma GCC visibility pop

#endif
