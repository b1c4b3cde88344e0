/* The RMA window. Both calls are collective. */
#ifndef FP_WINDOW_H
#define FP_WINDOW_H

#include "finepoints/support.h"

#pragma GCC visibility push(hidden)

/*
 * MPI_WIN_NULL where there is none, or unless `even_if_late`, where puts would not arrive early.
 * One rank of each host passes `leads_host`.
 */
MPI_Win fp_open_window(MPI_Comm comm, bool even_if_late, bool leads_host);
void fp_close_window(MPI_Win *window);

#pragma GCC visibility pop

#endif
