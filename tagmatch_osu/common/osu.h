/* What the programs that mirror OSU's point-to-point tests share. */
#ifndef MB_OSU_OSU_H
#define MB_OSU_OSU_H

#include "matchbench/benchmark_mpi.h"
#include "osu/rows.h"

/* Of timed messages in both directions, so one set of fillers serves both. See also tags.c. */
#define MB_OSU_TAG 1

typedef enum { MB_WILDCARD_NONE, MB_WILDCARD_TRANSIENT, MB_WILDCARD_PERMANENT } mb_wildcard_t;
typedef enum { MB_ANY_TAG, MB_ANY_SOURCE } mb_wildcard_kind_t;
typedef enum { MB_BUFFERS_SINGLE, MB_BUFFERS_MULTIPLE } mb_buffers_t;

typedef struct {
    uint64_t size, iterations, depth, filler_size;
    uint64_t window; /* 0 in the ping-pong tests */
    const char *skip;
    const char *unsupported;
    mb_shape_t threads; /* sender's and receiver's */
    double collisions;
    int buffers, wildcard, wildcard_kind;
    bool any_source, validation, tail, prepost, cold_cache, bare;
    /* from validate */
    uint64_t skipped, colliders;
    bool starts_windows_together;
} mb_osu_config_t;

typedef struct {
    MPI_Request *requests;
    char *buffers;
    uint64_t posted;
    MPI_Request wildcard;
} mb_fillers_t;

/* Iteration i has the tag first + (i % count) * stride. */
typedef struct {
    int first, stride;
    uint64_t count;
    int last_for_fillers;
} mb_osu_tags_t;

/* The posted queues of all ranks, in the latest trial. */
typedef struct {
    uint64_t items, hits, misses, in_hardware;
} mb_osu_totals_t;

typedef struct {
    const mb_osu_config_t *config;
    MPI_Comm comm;
    int peer;
    bool sends; /* first, and so keeps the time */
    int threads;
    size_t slots; /* in each of the two sets of buffers */
    size_t stride;
    char *outgoing, *incoming;
    MPI_Request *requests;
    mb_osu_tags_t tags;
    mb_fillers_t fillers;
    uint64_t *eviction; /* larger than the caches */
    double *step_seconds;
    uint64_t fillings; /* of the buffers, each with new contents */
    mb_osu_totals_t posted;
    mb_status_t data_status;
} mb_osu_t;

extern const mb_metric_t mb_osu_latency_metrics[];
extern const mb_metric_t mb_osu_bandwidth_metrics[];

/* cases.c */
mb_status_t mb_osu_validate_pair(mb_case_t *c);
mb_status_t mb_osu_validate_many_pairs(mb_case_t *c);
void mb_osu_state_needs(const mb_case_t *c, mb_needs_t *needs);
/* Fills what follows from the case alone: the role, the threads and the layout of the buffers. */
mb_osu_t mb_osu_lay_out(const mb_case_t *c);

/* buffers.c. A check that fails sets osu->data_status and c->error. */
mb_status_t mb_osu_allocate_buffers(mb_case_t *c, mb_osu_t *osu);
void mb_osu_free_buffers(mb_osu_t *osu);
void mb_osu_empty_caches(const mb_case_t *c, mb_osu_t *osu);
void mb_osu_fill_buffers(const mb_case_t *c, mb_osu_t *osu);
void mb_osu_check_buffers(mb_case_t *c, mb_osu_t *osu, uint64_t iterations);

/* rounds.c */
mb_status_t mb_osu_setup(mb_case_t *c);
void mb_osu_prepare(mb_case_t *c);
void mb_osu_trial(mb_case_t *c);
mb_status_t mb_osu_verify(mb_case_t *c);
mb_status_t mb_osu_finish(mb_case_t *c);
void mb_osu_teardown(mb_case_t *c);

/* Returns on the sender once the receiver has posted what it pre-posts and is waiting. */
void mb_osu_await_receiver(const mb_osu_t *osu);

/* As osu_mbw_mr does before each window, outside the timed part. */
static inline void mb_osu_await_all_pairs(const mb_osu_t *osu) {
    if (osu->config->starts_windows_together) {
        MPI_Barrier(mb_control_comm());
        MPI_Barrier(mb_control_comm());
    }
}

/*
 * The timed loops. Each returns the sender's seconds, added up over its threads. The sender reads
 * the clock around every iteration, as OSU does, which shows in a latency of under a microsecond.
 */
double mb_osu_run_pingpong(const mb_osu_t *osu, uint64_t iterations);
double mb_osu_run_windows(const mb_osu_t *osu, uint64_t iterations);
double mb_osu_run_bare(const mb_osu_t *osu, uint64_t iterations);

/* tags.c */
mb_osu_tags_t mb_osu_choose_tags(const mb_osu_config_t *config);

/* fillers.c: the receives that wait ahead of the timed ones. */
mb_status_t mb_fillers_post(mb_case_t *c, mb_osu_t *osu);
/* Leaves no receive behind. False if one of them had taken a message. */
bool mb_fillers_withdraw(const mb_case_t *c, mb_osu_t *osu);

static inline char *mb_osu_slot(const mb_osu_t *osu, char *buffers, size_t slot) {
    return buffers + slot * osu->stride;
}

/* clang-format off */
#define MB_OSU_STEPS                                                                               \
    .trials = "1", .warmup = "0", .config_size = sizeof(mb_osu_config_t),                          \
    .reporter = &mb_osu_depth_reporter, .state_needs = mb_osu_state_needs, .setup = mb_osu_setup,  \
    .prepare = mb_osu_prepare, .trial = mb_osu_trial, .verify = mb_osu_verify,                     \
    .finish = mb_osu_finish, .teardown = mb_osu_teardown
/* clang-format on */

#endif
