/* The CPUs that this rank may use, and where its OpenMP threads go on them. */
#ifndef MB_HARNESS_PLACEMENT_H
#define MB_HARNESS_PLACEMENT_H

#include <hwloc.h>

#include "matchbench/benchmark.h"

typedef struct {
    hwloc_topology_t topology;
    hwloc_bitmap_t cpus; /* as the launcher left them */
    bool threads_are_bound;
} mb_machine_t;

/* Release the machine whatever this returns. */
mb_status_t mb_machine_load(mb_machine_t *machine, mb_error_t *error);
void mb_machine_release(mb_machine_t *machine);

/* Adds the CPU set and the processor to an object. */
void mb_machine_describe(const mb_machine_t *machine, json_t *rank);

/*
 * Chooses one CPU in `cpus` for each of `count` threads, as far apart as the topology allows, and
 * stores their numbers. False where the threads outnumber the CPUs.
 */
bool mb_placement_spread(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, unsigned count,
                         int *chosen);

/*
 * Collective. Starts the team and binds it where `spread` is set and every thread on these CPUs
 * can have one to itself. Returns "spread", "openmp" where OMP_PROC_BIND rules, or "none".
 */
const char *mb_placement_apply(mb_machine_t *machine, int threads, bool spread);

#endif
