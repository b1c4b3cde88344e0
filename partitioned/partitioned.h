/* What the files of the partitioned benchmark share. Rank 0 receives, and rank 1 sends. */
#ifndef MB_PARTITIONED_H
#define MB_PARTITIONED_H

#include "partitioned/calls.h"

enum { MB_RECEIVER, MB_SENDER };
enum {
    MB_MODE_SINGLE,
    MB_MODE_MULTI,
    MB_MODE_FINEPOINTS,
    MB_MODE_IPSEND,
    MB_MODE_NATIVE,
    MB_MODE_PERSISTENT,
};
enum { MB_ARRIVALS_LATE, MB_ARRIVALS_UNIFORM, MB_ARRIVALS_NORMAL };
enum { MB_CONSUME_WHOLE, MB_CONSUME_PARTITIONS };
enum { MB_COMPUTE_SPIN, MB_COMPUTE_SLEEP };

typedef struct {
    uint64_t size, threads, partitions, aggregate, aggregate_timeout_us;
    double compute_ms, noise, consume_ms;
    int mode, compute, transport, arrivals, consume;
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

/* pipeline.c. Fills `delays` with each thread's seconds past the compute time. */
void mb_draw_delays(const mb_partitioned_config_t *config, uint64_t seed, uint64_t round,
                    double *delays);
/* The completion time of an ideal pipeline, given that of one send after all threads. It
 * reorders `delays`. */
double mb_predict_completion(const mb_partitioned_config_t *config, double *delays,
                             double single_seconds);

extern const mb_mode_t mb_modes[];
extern const mb_benchmark_t mb_partitioned_timing, mb_partitioned_conformance;

#endif
