/* A wrapper for every function, which counts and times its calls. */
#ifndef MB_PROBE_PMPI_WRAP_OTHERS_H
#define MB_PROBE_PMPI_WRAP_OTHERS_H

#include "probe/pmpi/functions.h"

extern const mb_entry_point_t mb_plain_wrappers[MB_FUNCTIONS][MB_NAMES];

#endif
