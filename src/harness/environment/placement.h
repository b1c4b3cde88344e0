/* The CPUs that this rank may use, and where its OpenMP threads go on them. */
#ifndef MB_HARNESS_PLACEMENT_H
#define MB_HARNESS_PLACEMENT_H

#include <hwloc.h>

#include "matchbench/benchmark.h"

typedef struct {
    hwloc_topology_t topology;
    hwloc_bitmap_t cpus;  /* as the launcher left them */
    uint64_t cache_bytes; /* of every data cache above the first of those CPUs */
    bool threads_were_bound;
} mb_machine_t;

/* Release the machine whatever this returns. */
mb_status_t mb_machine_load(mb_machine_t *machine, mb_error_t *error);
void mb_machine_release(mb_machine_t *machine);

/* Adds the CPU set and the processor to an object. */
void mb_machine_describe(const mb_machine_t *machine, json_t *rank);

/*
 * Divides `cpus` into `count` shares, as far apart as the topology allows. The array ends with
 * NULL, and is NULL itself where there are fewer CPUs than shares.
 */
hwloc_bitmap_t *mb_placement_divide(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                                    unsigned count);
void mb_placement_free(hwloc_bitmap_t *shares);

/*
 * Collective. Binds the team where `spread` is set, and says how: "spread" with a CPU for each
 * thread, else "by-rank" with CPUs for each rank, else "rank-0-apart" if that is among
 * the needs, else "none". "openmp" means OMP_PROC_BIND rules.
 */
const char *mb_placement_apply(mb_machine_t *machine, const mb_needs_t *needs, bool spread);

#endif
