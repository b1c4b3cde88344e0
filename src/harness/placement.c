#include "harness/placement.h"

#include <omp.h>
#include <stdlib.h>

#include "harness/job.h"
#include "harness/output.h"
#include "harness/text.h"
#include "matchbench/statistics.h"

/* Under OMP_PROC_BIND the runtime has already narrowed this thread to its first place. */
static void add_openmp_places(hwloc_bitmap_t cpus) {
    for (int place = 0; place < omp_get_num_places(); place++) {
        int count = omp_get_place_num_procs(place);
        int *ids = calloc((size_t)count, sizeof *ids);
        if (ids != NULL) {
            omp_get_place_proc_ids(place, ids);
            for (int i = 0; i < count; i++) {
                hwloc_bitmap_set(cpus, (unsigned)ids[i]);
            }
        }
        free(ids);
    }
}

mb_status_t mb_machine_load(mb_machine_t *machine, mb_error_t *error) {
    *machine = (mb_machine_t){.cpus = hwloc_bitmap_alloc()};
    if (machine->cpus == NULL || hwloc_topology_init(&machine->topology) != 0 ||
        hwloc_topology_load(machine->topology) != 0) {
        return MB_FAIL(error, MB_UNSUPPORTED, "hwloc cannot read this machine's topology");
    }
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(machine->topology);
    if (hwloc_get_cpubind(machine->topology, machine->cpus, HWLOC_CPUBIND_THREAD) != 0) {
        hwloc_bitmap_copy(machine->cpus, all);
    }
    add_openmp_places(machine->cpus);
    hwloc_bitmap_and(machine->cpus, machine->cpus, all);
    return MB_OK;
}

void mb_machine_release(mb_machine_t *machine) {
    hwloc_bitmap_free(machine->cpus);
    if (machine->topology != NULL) {
        hwloc_topology_destroy(machine->topology);
    }
}

void mb_machine_describe(const mb_machine_t *machine, json_t *rank) {
    char *list = NULL;
    if (hwloc_bitmap_list_asprintf(&list, machine->cpus) >= 0) {
        json_object_set_new(rank, "cpu_set", json_string(list));
        free(list);
    }
    json_object_set_new(rank, "cpus", json_integer(hwloc_bitmap_weight(machine->cpus)));
    json_object_set_new(rank, "host_cpus",
                        json_integer(hwloc_get_nbobjs_by_type(machine->topology, HWLOC_OBJ_PU)));
    hwloc_obj_t package = hwloc_get_obj_by_type(machine->topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package == NULL ? NULL : hwloc_obj_get_info_by_name(package, "CPUModel");
    json_object_set_new(rank, "cpu_model", model == NULL ? json_null() : mb_json_text(model));
}

bool mb_placement_spread(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, unsigned count,
                         int *chosen) {
    if (count > (unsigned)hwloc_bitmap_weight(cpus)) {
        return false;
    }
    hwloc_topology_t allowed = NULL;
    hwloc_bitmap_t *sets = calloc(count, sizeof(hwloc_bitmap_t));
    bool done = sets != NULL && hwloc_topology_dup(&allowed, topology) == 0 &&
                hwloc_topology_restrict(allowed, cpus, 0) == 0;
    if (done) {
        hwloc_obj_t root = hwloc_get_root_obj(allowed);
        done = hwloc_distrib(allowed, &root, 1, sets, count, INT_MAX, 0) == 0;
    }
    for (unsigned i = 0; done && i < count; i++) {
        chosen[i] = hwloc_bitmap_first(sets[i]);
        hwloc_bitmap_free(sets[i]);
    }
    if (allowed != NULL) {
        hwloc_topology_destroy(allowed);
    }
    free(sets);
    return done;
}

typedef struct {
    uint64_t first; /* this rank's first thread among them */
    uint64_t total;
    bool is_threaded;
} sharers_t;

/* Ranks that were given the same CPUs share them out, in rank order. */
static sharers_t count_sharers(const mb_machine_t *machine, int threads) {
    uint64_t mine[2] = {0, (uint64_t)threads};
    for (int cpu = hwloc_bitmap_first(machine->cpus); cpu >= 0;
         cpu = hwloc_bitmap_next(machine->cpus, cpu)) {
        mine[0] = mb_mix64(mine[0] + (uint64_t)cpu + 1);
    }
    int rank, ranks;
    MPI_Comm_rank(mb_job.host, &rank);
    MPI_Comm_size(mb_job.host, &ranks);
    uint64_t(*all)[2] = calloc((size_t)ranks, sizeof *all);
    if (all == NULL) {
        mb_output_abandon(MB_FAILED, "out of memory");
    }
    MPI_Allgather(mine, 2, MPI_UINT64_T, all, 2, MPI_UINT64_T, mb_job.host);
    sharers_t sharers = {0, 0, false};
    for (int i = 0; i < ranks; i++) {
        if (all[i][0] == mine[0]) {
            sharers.first += i < rank ? all[i][1] : 0;
            sharers.total += all[i][1];
            sharers.is_threaded |= all[i][1] > 1;
        }
    }
    free(all);
    return sharers;
}

/* `chosen` is NULL to give every thread the whole set again. */
static bool bind_team(const mb_machine_t *machine, int threads, const int *chosen) {
    bool bound = true;
#pragma omp parallel num_threads(threads) reduction(&& : bound)
    {
        hwloc_bitmap_t cpus = hwloc_bitmap_dup(machine->cpus);
        if (chosen != NULL) {
            hwloc_bitmap_only(cpus, (unsigned)chosen[omp_get_thread_num()]);
        }
        bound = hwloc_set_cpubind(machine->topology, cpus, HWLOC_CPUBIND_THREAD) == 0;
        hwloc_bitmap_free(cpus);
    }
    return bound && hwloc_topology_is_thissystem(machine->topology);
}

const char *mb_placement_apply(mb_machine_t *machine, int threads, bool spread) {
    sharers_t sharers = count_sharers(machine, threads);
    if (omp_get_proc_bind() != omp_proc_bind_false) {
        return "openmp";
    }
    /* Ranks without threads stay where the launcher put them, as in other suites. */
    int *chosen = spread && sharers.is_threaded ? calloc(sharers.total, sizeof *chosen) : NULL;
    bool bound = chosen != NULL && mb_placement_spread(machine->topology, machine->cpus,
                                                       (unsigned)sharers.total, chosen);
    machine->threads_are_bound |= bound;
    bound = bound && bind_team(machine, threads, chosen + sharers.first);
    if (!bound && machine->threads_are_bound) {
        bind_team(machine, threads, NULL);
    }
    free(chosen);
    return bound ? "spread" : "none";
}
