/* What the files of the partitioned benchmark share. Rank 0 receives, and rank 1 sends. */
#ifndef MB_PARTITIONED_H
#define MB_PARTITIONED_H

#include "matchbench/benchmark_mpi.h"
#include "matchbench/finepoints.h"

#ifdef MB_HAVE_NATIVE_PARTITIONED
#define MB_HAS_NATIVE true
#else
#define MB_HAS_NATIVE false
#endif
#define MB_WHY_NO_NATIVE "this MPI has no MPI_Psend_init; it came with Open MPI 5 and MPICH 4"

enum { MB_RECEIVER, MB_SENDER };
enum { MB_MODE_SINGLE, MB_MODE_MULTI, MB_MODE_FINEPOINTS, MB_MODE_IPSEND, MB_MODE_NATIVE };
enum { MB_COMPUTE_SPIN, MB_COMPUTE_SLEEP };

typedef struct {
    uint64_t size, threads, partitions, aggregate, aggregate_timeout_us;
    double compute_ms, noise;
    int mode, compute, transport;
    bool conformance;
} mb_partitioned_config_t;

/* One buffer on its way. */
typedef struct {
    const mb_partitioned_config_t *config;
    MPI_Comm comm;
    bool sends;
    char *buffer;
    int partitions, share; /* bytes in each */
    MPI_Request *requests; /* the first is the whole buffer's, in every mode but multi */
} mb_link_end_t;

/* One way to move the buffer. Steps that a mode does not need are NULL. */
typedef struct {
    void (*open)(mb_link_end_t *end);
    void (*begin_round)(mb_link_end_t *end);
    /* From the thread that owns the partition. */
    void (*mark_ready)(mb_link_end_t *end, int partition);
    bool (*has_arrived)(mb_link_end_t *end, int partition);
    void (*end_round)(mb_link_end_t *end);
    bool is_persistent;
} mb_mode_t;

extern const mb_mode_t mb_modes[];
extern const char *const mb_transport_names[];

/* Collective: prepares the measured communicator for the library, and counts on its duplicate. */
mb_status_t mb_set_up_finepoints(mb_case_t *c, int transport);

/* The MPI-4 calls of one library. */
typedef struct {
    int (*psend_init)(const void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                      MPI_Request *);
    int (*precv_init)(void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                      MPI_Request *);
    int (*pready)(int, MPI_Request);
    int (*parrived)(MPI_Request, int, int *);
} mb_partitioned_calls_t;

extern const mb_partitioned_calls_t mb_finepoints_calls, mb_native_calls;
extern const mb_benchmark_t mb_partitioned_timing, mb_partitioned_conformance;

#endif
