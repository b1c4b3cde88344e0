#include "probe/pmpi/functions.h"

#define DESCRIBE(name, manner, bytes, flow, signature, ...)                                        \
    {"MPI_" #name, manner, bytes, flow, signature},

const mb_function_t mb_functions[MB_FUNCTIONS] = {MB_MPI_FUNCTIONS(DESCRIBE)};
mb_entry_point_t mb_next[MB_FUNCTIONS][MB_NAMES];
