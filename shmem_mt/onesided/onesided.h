/* The threaded one-sided benchmarks, written once over window.h. */
#ifndef MB_ONESIDED_H
#define MB_ONESIDED_H

#include <pthread.h>

#include "onesided/shares.h"
#include "window.h"

enum { MB_OP_PUT, MB_OP_GET, MB_OP_ADD, MB_OP_FETCH_ADD };
enum { MB_CONTEXTS_SHARED, MB_CONTEXTS_PER_THREAD };

typedef struct {
    mb_smb_config_t smb; /* latency and bandwidth are its single direction on two ranks */
    uint64_t threads;
    int op, sync, contexts;
    bool nonblocking, fork_join, bare;
    bool splits_messages;
} mb_onesided_config_t;

typedef struct mb_onesided mb_onesided_t;

typedef struct {
    mb_onesided_t *onesided;
    int index;
    mb_share_t share;
    pthread_t forked;
    pthread_attr_t attributes; /* for --fork-join: the CPUs of the OpenMP thread of this index */
} mb_worker_t;

struct mb_onesided {
    const mb_onesided_config_t *config;
    mb_threading_t threading;
    mb_peers_t peers;
    mb_work_t work;
    mb_window_t window;
    mb_worker_t *workers;
    char *image;            /* the window's messages, each in one piece */
    unsigned char *scratch; /* for clearing caches; NULL where epochs follow each other at once */
};

extern const char *const mb_op_names[];
extern const char *const mb_contexts_names[];

#define MB_ONESIDED_FIELD(name) offsetof(mb_onesided_config_t, name)

/* Each operation, pattern, size and thread count gets its own figures, with room for both twins. */
#define MB_ONESIDED_APART "*"

#if MB_MODEL_HAS_BLOCKING_CALLS
#define MB_NONBLOCKING_OPTION                                                                      \
    {"nonblocking",                                                                                \
     MB_OPT_FLAG,                                                                                  \
     MB_ONESIDED_FIELD(nonblocking),                                                               \
     .param = "nonblocking",                                                                       \
     .traits = {.in_curve_name = true},                                                            \
     .help = "put and get with the _nbi calls"},
#else
#define MB_NONBLOCKING_OPTION
#endif

/* Threads come first, so that a sweep changes the team as seldom as it can. */
/* clang-format off */
#define MB_ONESIDED_OPTIONS(usual_sync, threads_letter, op_letter, sync_letter)                    \
    {"threads", MB_OPT_COUNT, MB_ONESIDED_FIELD(threads), "1", .param = "threads", .min = 1,       \
     .traits = {.axis = true, .apart_on = MB_ONESIDED_APART},                                      \
     .max = MB_MAX_THREADS, .letter = (threads_letter), .help = "of each origin"},                 \
    {"op", MB_OPT_CHOICE, MB_ONESIDED_FIELD(op), "put", .param = "op", .choices = mb_op_names,     \
     .traits = {.apart_on = MB_ONESIDED_APART},                                                    \
     .letter = (op_letter), .parse = mb_onesided_parse_numbered,                                   \
     .help = "the atomics make one call for each 8 bytes; SMB's 0 is get and 1 is put"},           \
    {"sync", MB_OPT_CHOICE, MB_ONESIDED_FIELD(sync), usual_sync, .param = "sync",                  \
     .traits = {.in_curve_name = true},                                                            \
     .choices = mb_sync_names, .letter = (sync_letter), .parse = mb_onesided_parse_numbered,       \
     .help = "how each epoch completes; SMB's numbers work too"},                                  \
    {"contexts", MB_OPT_CHOICE, MB_ONESIDED_FIELD(contexts), "shared", .param = "contexts",        \
     .traits = {.in_curve_name = true},                                                            \
     .choices = mb_contexts_names, .help = "OpenSHMEM contexts, or RMA windows"},                  \
    MB_NONBLOCKING_OPTION                                                                          \
    {"fork-join", MB_OPT_FLAG, MB_ONESIDED_FIELD(fork_join), .param = "fork_join",                 \
     .help = "create and join the threads inside every timed epoch, as the paper does"}
/* clang-format on */

/* The steps that all three programs share, for their descriptors. */
#define MB_ONESIDED_STEPS                                                                          \
    .baseline = MB_MODEL_IS_BASELINE, .threaded = true, .serialises = true,                        \
    .runtime = MB_MODEL_RUNTIME, .trials = "5", .warmup = "1",                                     \
    .config_size = sizeof(mb_onesided_config_t), .state_needs = mb_onesided_state_needs,           \
    .setup = mb_onesided_setup, .prepare = mb_onesided_prepare, .verify = mb_onesided_verify,      \
    .teardown = mb_onesided_teardown

/* cases.c */
mb_status_t mb_onesided_parse_numbered(const mb_option_t *option, const char *text,
                                       mb_values_t *values, mb_error_t *error);
mb_status_t mb_onesided_validate(mb_case_t *c);
void mb_onesided_state_needs(const mb_case_t *c, mb_needs_t *needs);
mb_status_t mb_onesided_setup(mb_case_t *c);
void mb_onesided_teardown(mb_case_t *c);

/* data.c */
void mb_onesided_prepare(mb_case_t *c);
mb_status_t mb_onesided_verify(mb_case_t *c);

/* kernel.c. Collective. Runs one trial's epochs, and returns their seconds on this rank. */
double mb_onesided_run(mb_onesided_t *onesided);

/* stream.c: what latency and bandwidth share. */
enum { MB_STREAM_FIGURE, MB_STREAM_BARE };

/* clang-format off */
#define MB_STREAM_OPTIONS(usual_sizes)                                                             \
    MB_ONESIDED_OPTIONS(MB_MODEL_STREAM_SYNC, 0, 0, 0),                                            \
    {"iterations", MB_OPT_COUNT, MB_SMB_FIELD(iterations), .param = "iterations", .min = 1,        \
     .max = INT32_MAX, .help = "epochs in each trial (default: 10,000, fewer as they grow)"},      \
    {"bare", MB_OPT_FLAG, MB_ONESIDED_FIELD(bare),                                                 \
     .help = "also time a bare loop of the library's calls, in the same trials"},                  \
    {"size", MB_OPT_SIZE, MB_SMB_FIELD(size), usual_sizes, .param = "size", .min = 1,              \
     .traits = {.axis = true, .apart_on = MB_ONESIDED_APART},                                      \
     .max = INT32_MAX, .help = "of one message, which the threads divide"}
/* clang-format on */

mb_status_t mb_stream_validate(mb_case_t *c);

/* Turns the seconds of one epoch into the program's figure. */
typedef double (*mb_convert_t)(const mb_smb_config_t *config, double seconds);
void mb_stream_trial(mb_case_t *c, mb_convert_t convert);

#endif
