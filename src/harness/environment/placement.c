#include "harness/environment/placement.h"

#include <omp.h>
#include <stdlib.h>

#include "harness/common/job.h"
#include "harness/common/text.h"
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

/* All levels together, because an outer one need not include the inner ones. */
static uint64_t add_up_caches(hwloc_topology_t topology, hwloc_const_bitmap_t cpus) {
    uint64_t bytes = 0;
    hwloc_obj_t cpu = hwloc_get_next_obj_inside_cpuset_by_type(topology, cpus, HWLOC_OBJ_PU, NULL);
    for (hwloc_obj_t above = cpu; above != NULL; above = above->parent) {
        bytes += hwloc_obj_type_is_dcache(above->type) ? above->attr->cache.size : 0;
    }
    return bytes;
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
    machine->cache_bytes = add_up_caches(machine->topology, machine->cpus);
    return MB_OK;
}

void mb_machine_release(mb_machine_t *machine) {
    hwloc_bitmap_free(machine->cpus);
    if (machine->topology != NULL) {
        hwloc_topology_destroy(machine->topology);
    }
}

static int count_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus) {
    int count = 0;
    hwloc_obj_t core = NULL;
    while ((core = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, HWLOC_OBJ_CORE,
                                                              core)) != NULL) {
        count++;
    }
    return count;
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
    json_object_set_new(rank, "cores", json_integer(count_cores(machine->topology, machine->cpus)));
    json_object_set_new(rank, "host_cores",
                        json_integer(hwloc_get_nbobjs_by_type(machine->topology, HWLOC_OBJ_CORE)));
    hwloc_obj_t package = hwloc_get_obj_by_type(machine->topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package == NULL ? NULL : hwloc_obj_get_info_by_name(package, "CPUModel");
    json_object_set_new(rank, "cpu_model", model == NULL ? json_null() : mb_json_text(model));
}

hwloc_bitmap_t *mb_placement_divide(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                                    unsigned count) {
    if (count > (unsigned)hwloc_bitmap_weight(cpus)) {
        return NULL;
    }
    hwloc_topology_t allowed = NULL;
    hwloc_bitmap_t *shares = calloc(count + 1, sizeof(hwloc_bitmap_t));
    bool done = shares != NULL && hwloc_topology_dup(&allowed, topology) == 0 &&
                hwloc_topology_restrict(allowed, cpus, 0) == 0;
    if (done) {
        hwloc_obj_t root = hwloc_get_root_obj(allowed);
        done = hwloc_distrib(allowed, &root, 1, shares, count, INT_MAX, 0) == 0;
    }
    if (allowed != NULL) {
        hwloc_topology_destroy(allowed);
    }
    if (!done) {
        mb_placement_free(shares);
        return NULL;
    }
    return shares;
}

void mb_placement_free(hwloc_bitmap_t *shares) {
    for (size_t i = 0; shares != NULL && shares[i] != NULL; i++) {
        hwloc_bitmap_free(shares[i]);
    }
    free(shares);
}

/* The ranks of this host that were given the same CPUs as this one, which is among them. */
typedef struct {
    unsigned ranks, earlier_ranks;
    unsigned threads, earlier_threads;
    bool include_rank_0;
} sharers_t;

static sharers_t count_sharers(const mb_machine_t *machine, int threads) {
    uint64_t mine[3] = {0, (uint64_t)threads, mb_job.rank == 0};
    for (int cpu = hwloc_bitmap_first(machine->cpus); cpu >= 0;
         cpu = hwloc_bitmap_next(machine->cpus, cpu)) {
        mine[0] = mb_mix64(mine[0] + (uint64_t)cpu + 1);
    }
    int rank, ranks;
    MPI_Comm_rank(mb_job.host, &rank);
    MPI_Comm_size(mb_job.host, &ranks);
    uint64_t(*all)[3] = calloc((size_t)ranks, sizeof *all);
    if (all == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    MPI_Allgather(mine, 3, MPI_UINT64_T, all, 3, MPI_UINT64_T, mb_job.host);
    sharers_t sharers = {0};
    for (int i = 0; i < ranks; i++) {
        if (i == rank) {
            sharers.earlier_ranks = sharers.ranks;
            sharers.earlier_threads = sharers.threads;
        }
        if (all[i][0] == mine[0]) {
            sharers.ranks++;
            sharers.threads += (unsigned)all[i][1];
            sharers.include_rank_0 |= all[i][2] != 0;
        }
    }
    free(all);
    return sharers;
}

/* Each thread gets the first CPU of its own set, or all get the whole first set. */
static bool bind_team(mb_machine_t *machine, int threads, hwloc_bitmap_t *sets, bool each_own) {
    bool bound = true;
#pragma omp parallel num_threads(threads) reduction(&& : bound)
    {
        hwloc_bitmap_t cpus = sets[each_own ? omp_get_thread_num() : 0];
        if (each_own) {
            hwloc_bitmap_singlify(cpus);
        }
        bound = hwloc_set_cpubind(machine->topology, cpus, HWLOC_CPUBIND_THREAD) == 0;
    }
    machine->threads_were_bound = true;
    return bound && hwloc_topology_is_thissystem(machine->topology);
}

static bool bind_to_shares(mb_machine_t *machine, int threads, unsigned count, unsigned first,
                           bool each_own) {
    hwloc_bitmap_t *shares = mb_placement_divide(machine->topology, machine->cpus, count);
    bool bound = shares != NULL && bind_team(machine, threads, shares + first, each_own);
    mb_placement_free(shares);
    return bound;
}

const char *mb_placement_apply(mb_machine_t *machine, const mb_needs_t *needs, bool spread) {
    int threads = (int)needs->threads;
    sharers_t sharers = count_sharers(machine, threads);
    if (omp_get_proc_bind() != omp_proc_bind_false) {
        return "openmp";
    }
    /* Ranks without threads stay where the launcher put them, as in other suites. */
    if (spread && sharers.threads > sharers.ranks) {
        if (bind_to_shares(machine, threads, sharers.threads, sharers.earlier_threads, true)) {
            return "spread";
        }
        /* A thread woken behind another rank's polling would wait out that rank's time slice. */
        if (sharers.ranks > 1 &&
            bind_to_shares(machine, threads, sharers.ranks, sharers.earlier_ranks, false)) {
            return "by-rank";
        }
    }
    bool is_crowded = sharers.ranks > (unsigned)hwloc_bitmap_weight(machine->cpus);
    if (spread && needs->keeps_rank_0_apart && sharers.include_rank_0 && is_crowded &&
        bind_to_shares(machine, threads, 2, mb_job.rank != 0, false)) {
        return "rank-0-apart";
    }
    if (machine->threads_were_bound) {
        bind_team(machine, threads, &machine->cpus, false);
    }
    return "none";
}
