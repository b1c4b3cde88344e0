/* The exchange that both halo benchmarks run. They differ only in who talks to whom. */
#ifndef MB_HALO_HALO_H
#define MB_HALO_HALO_H

#include <limits.h>

#include "halo/team.h"
#include "matchbench/benchmark_mpi.h"
#include "matchbench/stencil.h"

typedef enum { MB_HALO_RACE, MB_HALO_IDEAL, MB_HALO_REVERSE, MB_HALO_SHUFFLE } mb_halo_order_t;
typedef enum { MB_HALO_SHARED, MB_HALO_PER_THREAD, MB_HALO_PER_NEIGHBOUR } mb_halo_comm_t;

typedef struct {
    int points; /* position in mb_halo_stencil_names */
    mb_shape_t shape;
    uint64_t size;
    int order;
    int comm;
    int exchange;
    bool overtaking;
    /* from mb_halo_validate */
    mb_stencil_t stencil;
    mb_stencil_counts_t counts;
} mb_halo_config_t;

typedef struct {
    mb_stencil_plan_t plan;
    mb_team_t receives;
    mb_team_t sends;
    uint32_t *tag_order; /* in which this round's messages are sent, where that is enforced */
    uint32_t *scratch;
    uint32_t comm_of_face[MB_FACES]; /* under MB_HALO_PER_NEIGHBOUR */
    mb_match_counts_t counts;
} mb_halo_t;

extern const char *const mb_halo_stencil_names[];
extern const char *const mb_halo_comm_names[];
extern const char *const mb_halo_exchange_names[];
extern const mb_metric_t mb_halo_metrics[];

enum {
    MB_HALO_ITEMS,
    MB_HALO_ITEMS_OVER_IDEAL,
    MB_HALO_MAX_DEPTH,
    MB_HALO_SEARCH_TIME,
    MB_HALO_EXCHANGE_TIME,
    MB_HALO_POSTED_HITS,
    MB_HALO_POSTED_MISSES,
    MB_HALO_UNEXPECTED_ITEMS,
    MB_HALO_OUT_OF_SEQUENCE,
};

#define MB_HALO_FIELD(field) .offset = offsetof(mb_halo_config_t, field)

/* clang-format off */
#define MB_HALO_OPTIONS                                                                            \
    {"stencil", MB_OPT_CHOICE, MB_HALO_FIELD(points), "27", .param = "stencil",                    \
     .traits = {.apart_on = "threads"},                                                            \
     .choices = mb_halo_stencil_names, .help = "points: 5 and 9 are 2D, 7 and 27 are 3D"},         \
    {"threads", MB_OPT_SHAPE, MB_HALO_FIELD(shape), .param = "threads",                            \
     .traits = {.title = "decomposition", .axis = true, .order_by = "messages"},                   \
     .help = "how one process is divided among threads (default 2x2 or 2x2x2)"},                   \
    {"size", MB_OPT_SIZE, MB_HALO_FIELD(size), "8", .param = "size", .max = INT_MAX,               \
     .traits = {.axis = true},                                                                     \
     .help = "bytes in each message"},                                                             \
    {"comm", MB_OPT_CHOICE, MB_HALO_FIELD(comm), "shared", .param = "comm",                        \
     .traits = {.plain = "shared"},                                                                \
     .choices = mb_halo_comm_names,                                                                \
     .help = "one communicator, or one for each receiving thread or for each neighbour"},          \
    {"exchange", MB_OPT_CHOICE, MB_HALO_FIELD(exchange), "messages", .param = "exchange",          \
     .traits = {.plain = "messages", .alongside = true}, .choices = mb_halo_exchange_names,        \
     .help = "a message for each pair of threads, or one request for each neighbour"},             \
    {"overtaking", MB_OPT_FLAG, MB_HALO_FIELD(overtaking), .param = "overtaking",                  \
     .help = "assert mpi_assert_allow_overtaking"}
/* clang-format on */

/* cases.c */
mb_status_t mb_halo_validate(mb_case_t *c);
json_t *mb_halo_plan(const mb_case_t *c);
/* `sides` is 1 for a rank that receives or sends, and 2 for one that does both. */
void mb_halo_state_needs(const mb_case_t *c, uint64_t threads, int sides, mb_needs_t *needs);

/* exchange.c. After mb_halo_setup the benchmark adds this rank's transfers, in order of tag. */
mb_status_t mb_halo_setup(mb_case_t *c, uint64_t receiving_threads, uint64_t sending_threads);
void mb_halo_add_transfer(const mb_case_t *c, mb_team_t *team, int tag, int peer, uint32_t thread);
void mb_halo_prepare(mb_case_t *c);
void mb_halo_trial(mb_case_t *c);
void mb_halo_teardown(mb_case_t *c);

/* verify.c */
mb_status_t mb_halo_verify(mb_case_t *c);

#endif
