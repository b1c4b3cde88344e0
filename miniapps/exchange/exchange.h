/*
 * A repeated exchange with neighbours, whose buffers threads fill in parts. In each round:
 *
 *     mb_exchange_begin                                  the main thread
 *     compute, mb_exchange_delay, fill, mb_exchange_ready  every thread, for its own parts
 *     mb_exchange_finish                                 the main thread
 *
 * Every link's `received` may then be read until the next begin.
 */
#ifndef MB_MINIAPPS_EXCHANGE_H
#define MB_MINIAPPS_EXCHANGE_H

#include "common/block.h"
#include "exchange/links.h"

typedef struct {
    mb_grid_config_t grid;
    double noise;
    int exchange;
} mb_exchange_config_t;

extern const char *const mb_exchange_names[];

#ifdef MB_HAVE_OPENSHMEM
#include "openshmem/runtime.h"
#define MB_EXCHANGE_RUNTIME (&mb_openshmem)
#else
#define MB_EXCHANGE_RUNTIME NULL
#endif

/* For the table of a config whose first member is an mb_exchange_config_t. They go last. */
/* clang-format off */
#define MB_EXCHANGE_OPTIONS                                                                        \
    {"noise", MB_OPT_REAL, offsetof(mb_exchange_config_t, noise), "0", .param = "noise",           \
     .traits = {.axis = true, .title = "noise, % of compute time"},                                \
     .max = 1000, .help = "delays one thread of each rank by this percentage of the compute time"},\
    {"exchange", MB_OPT_CHOICE, offsetof(mb_exchange_config_t, exchange), "single",                \
     .param = "exchange", .choices = mb_exchange_names,                                            \
     .traits = {.treatment = true, .alongside = true},                                             \
     .help = "a send for each neighbour or for each thread, partitioned sends, or puts"}
/* clang-format on */

/* For validate. Includes mb_block_validate. */
mb_status_t mb_exchange_validate(mb_case_t *c);

/* Adds the needs of links that hold at most `doubles` in all, on any rank. */
void mb_exchange_state_needs(const mb_case_t *c, uint64_t doubles, mb_needs_t *needs);

/* Collective. Close the exchange whatever this returns. */
mb_status_t mb_exchange_open(mb_case_t *c, mb_exchange_t *exchange, mb_clock_t *clock);
void mb_exchange_close(mb_exchange_t *exchange);

/* mb_app_start, for an application that has an exchange. */
void mb_exchange_start_run(mb_case_t *c, mb_exchange_t *exchange);

void mb_exchange_begin(mb_exchange_t *exchange);
void mb_exchange_delay(const mb_exchange_t *exchange, int thread);
void mb_exchange_ready(mb_exchange_t *exchange, mb_link_t *link, int part, int thread);
void mb_exchange_finish(mb_exchange_t *exchange);

#endif
