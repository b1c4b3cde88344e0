#include "sim/simulation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

bool mb_simulation_init(mb_simulation_t *simulation, const mb_match_engine_t *engine,
                        uint32_t comms, uint32_t bins, uint32_t count) {
    *simulation = (mb_simulation_t){
        .engine = engine,
        .matchers = calloc(comms, sizeof(mb_matcher_t *)),
        .taken = {calloc(count, sizeof(void *)), calloc(count, sizeof(void *))},
    };
    while (simulation->matchers != NULL && simulation->comms < comms) {
        simulation->matchers[simulation->comms] = engine->create(&(mb_match_config_t){bins});
        if (simulation->matchers[simulation->comms] == NULL) {
            return false;
        }
        simulation->comms++;
    }
    return simulation->matchers && simulation->taken[0] && simulation->taken[1];
}

void mb_simulation_release(mb_simulation_t *simulation) {
    for (uint32_t comm = 0; comm < simulation->comms; comm++) {
        simulation->engine->destroy(simulation->matchers[comm]);
    }
    free(simulation->matchers);
    free(simulation->taken[MB_QUEUE_POSTED]);
    free(simulation->taken[MB_QUEUE_UNEXPECTED]);
}

static double read_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void *post(const mb_match_engine_t *engine, mb_matcher_t *matcher, mb_sim_key_t *key,
                         uint32_t *depth) {
    mb_match_entry_t *message = engine->umq_find(matcher, key->envelope, depth);
    if (message == NULL) {
        engine->prq_append(matcher, key->envelope, key);
        return NULL;
    }
    void *item = message->item;
    engine->umq_remove(matcher, message);
    return item;
}

static inline void *arrive(const mb_match_engine_t *engine, mb_matcher_t *matcher,
                           mb_sim_key_t *key, uint32_t *depth) {
    void *item = engine->prq_take(matcher, key->envelope, depth);
    if (item == NULL) {
        engine->umq_append(matcher, key->envelope, key);
    }
    return item;
}

static void run_path(mb_simulation_t *simulation, const mb_workload_t *workload, mb_outcome_t path,
                     const void **taken) {
    bool hits = path == MB_POSTED_HIT || path == MB_UNEXPECTED_HIT;
    bool arrives = path == MB_POSTED_HIT || path == MB_POSTED_MISS;
    mb_sim_key_t *keys = hits ? workload->matching : workload->queued;
    const mb_match_engine_t *engine = simulation->engine;
    mb_matcher_t **matchers = simulation->matchers;
    uint64_t items = 0;
    double started = read_seconds();
    for (uint32_t i = 0, count = workload->count; i < count; i++) {
        uint32_t depth;
        taken[i] = arrives ? arrive(engine, matchers[keys[i].comm], &keys[i], &depth)
                           : post(engine, matchers[keys[i].comm], &keys[i], &depth);
        items += depth;
    }
    simulation->seconds[path] = read_seconds() - started;
    simulation->items[path] = items;
}

void mb_simulation_run(mb_simulation_t *simulation, const mb_workload_t *workload) {
    run_path(simulation, workload, MB_UNEXPECTED_MISS, simulation->taken[MB_QUEUE_POSTED]);
    run_path(simulation, workload, MB_POSTED_HIT, simulation->taken[MB_QUEUE_POSTED]);
    run_path(simulation, workload, MB_POSTED_MISS, simulation->taken[MB_QUEUE_UNEXPECTED]);
    run_path(simulation, workload, MB_UNEXPECTED_HIT, simulation->taken[MB_QUEUE_UNEXPECTED]);
}

mb_status_t mb_simulation_verify(const mb_simulation_t *simulation, const mb_workload_t *workload,
                                 mb_error_t *error) {
    for (int queue = 0; queue < MB_QUEUE_COUNT; queue++) {
        for (uint32_t i = 0; i < workload->count; i++) {
            if (simulation->taken[queue][i] != &workload->queued[workload->expected[i]]) {
                return MB_FAIL(error, MB_FAILED,
                               "search %" PRIu32 " of the %s queue did not take the oldest match",
                               i, queue == MB_QUEUE_POSTED ? "posted" : "unexpected");
            }
        }
    }
    return MB_OK;
}

size_t mb_simulation_count_bytes(const mb_simulation_t *simulation) {
    size_t bytes = 0;
    for (uint32_t comm = 0; comm < simulation->comms; comm++) {
        bytes += mb_match_count_bytes(simulation->matchers[comm]);
    }
    return bytes;
}
