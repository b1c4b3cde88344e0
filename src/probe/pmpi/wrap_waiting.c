/*
 * The other calls in which a program waits: collectives, one-sided synchronisation and files. They
 * count as time in MPI, and messages arrive during them, but their arguments do not matter here.
 *
 * So one signature serves them all. Each of their arguments is an integer or a pointer, and fills
 * one register or one word of the stack. Passing on more words than a call takes does no harm.
 */
#include "probe/pmpi/wrap.h"

/* clang-format off */
#define PARAMETERS (void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h,        \
                    void *i, void *j)
#define ARGUMENTS (a, b, c, d, e, f, g, h, i, j)

/* The symbol is named apart from the function, because mpi.h has declared the real signature. */
#define TIME_AS(symbol, looking)                                                                   \
    __attribute__((no_sanitize_address)) int timed_##symbol PARAMETERS __asm__(#symbol);           \
    WRAP_AS(timed_##symbol, #symbol, looking, PARAMETERS, ARGUMENTS, (void)0, (void)0)
#define TIME(call) TIME_AS(MPI_##call, MB_LOOKS) TIME_AS(PMPI_##call, MB_LOOKS)
#define TIME_WITHOUT_LOOKING(call)                                                                 \
    TIME_AS(MPI_##call, MB_NEVER_LOOKS) TIME_AS(PMPI_##call, MB_NEVER_LOOKS)

#if MPI_VERSION >= 4
#define TIME_BOTH_COUNTS(call) TIME(call) TIME(call##_c)
#else
#define TIME_BOTH_COUNTS(call) TIME(call)
#endif

TIME(Barrier)
TIME_BOTH_COUNTS(Allgather) TIME_BOTH_COUNTS(Allgatherv) TIME_BOTH_COUNTS(Allreduce)
TIME_BOTH_COUNTS(Alltoall) TIME_BOTH_COUNTS(Alltoallv) TIME_BOTH_COUNTS(Alltoallw)
TIME_BOTH_COUNTS(Bcast) TIME_BOTH_COUNTS(Exscan) TIME_BOTH_COUNTS(Scan)
TIME_BOTH_COUNTS(Gather) TIME_BOTH_COUNTS(Gatherv)
TIME_BOTH_COUNTS(Scatter) TIME_BOTH_COUNTS(Scatterv)
TIME_BOTH_COUNTS(Reduce) TIME_BOTH_COUNTS(Reduce_scatter) TIME_BOTH_COUNTS(Reduce_scatter_block)
TIME_BOTH_COUNTS(Neighbor_allgather) TIME_BOTH_COUNTS(Neighbor_allgatherv)
TIME_BOTH_COUNTS(Neighbor_alltoall) TIME_BOTH_COUNTS(Neighbor_alltoallv)
TIME_BOTH_COUNTS(Neighbor_alltoallw)

TIME_BOTH_COUNTS(Mrecv) TIME_WITHOUT_LOOKING(Imrecv) TIME(Request_get_status) TIME(Buffer_detach)

TIME(Win_create) TIME(Win_create_dynamic) TIME(Win_allocate) TIME(Win_allocate_shared)
TIME(Win_free) TIME(Win_fence) TIME(Win_start) TIME(Win_complete) TIME(Win_wait) TIME(Win_test)
TIME(Win_lock) TIME(Win_unlock) TIME(Win_lock_all) TIME(Win_unlock_all)
TIME(Win_flush) TIME(Win_flush_all) TIME(Win_flush_local) TIME(Win_flush_local_all)

TIME(File_open) TIME(File_close) TIME(File_sync) TIME(File_set_view)
TIME_BOTH_COUNTS(File_read) TIME_BOTH_COUNTS(File_read_all)
TIME_BOTH_COUNTS(File_read_at) TIME_BOTH_COUNTS(File_read_at_all)
TIME_BOTH_COUNTS(File_write) TIME_BOTH_COUNTS(File_write_all)
TIME_BOTH_COUNTS(File_write_at) TIME_BOTH_COUNTS(File_write_at_all)
    /* clang-format on */
