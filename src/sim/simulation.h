/* Drives an engine along the four paths of matching, as an MPI library would. */
#ifndef MB_SIM_SIMULATION_H
#define MB_SIM_SIMULATION_H

#include "matchbench/counters.h"
#include "sim/workload.h"

typedef struct {
    const mb_match_engine_t *engine;
    uint32_t comms;
    mb_matcher_t **matchers;
    const void **taken[MB_QUEUE_COUNT]; /* what each matching operation got */
    double seconds[MB_OUTCOME_COUNT];
    uint64_t items[MB_OUTCOME_COUNT];
} mb_simulation_t;

/* Release the simulation whatever this returns. */
bool mb_simulation_init(mb_simulation_t *simulation, const mb_match_engine_t *engine,
                        uint32_t comms, uint32_t bins, uint32_t count);
void mb_simulation_release(mb_simulation_t *simulation);

/* Queues every key as a receive and matches it, and then does the same with messages. */
void mb_simulation_run(mb_simulation_t *simulation, const mb_workload_t *workload);

/* MB_FAILED unless the latest run made every match that MPI's ordering rule demands. */
mb_status_t mb_simulation_verify(const mb_simulation_t *simulation, const mb_workload_t *workload,
                                 mb_error_t *error);

size_t mb_simulation_count_bytes(const mb_simulation_t *simulation);

#endif
