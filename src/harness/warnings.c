#include "harness/warnings.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "harness/common/remedy.h"
#include "harness/common/text.h"

#define WARN(warnings, ...) json_array_append_new(warnings, json_sprintf(__VA_ARGS__))

static long long get_number(const json_t *rank, const char *key) {
    return json_integer_value(json_object_get(rank, key));
}

static bool is_same(const json_t *a, const json_t *b, const char *key) {
    const json_t *left = json_object_get(a, key);
    const json_t *right = json_object_get(b, key);
    return left == right || json_equal(left, right);
}

/* For each host and CPU set: its first rank, and the ranks and threads that share it. */
static json_t *group_by_cpu_set(const json_t *ranks) {
    json_t *groups = json_object();
    size_t index;
    json_t *rank;
    json_array_foreach (ranks, index, rank) {
        char key[MB_MESSAGE_SIZE];
        snprintf(key, sizeof key, "%s %s", mb_json_get_text(rank, "host"),
                 mb_json_get_text(rank, "cpu_set"));
        const json_t *old = json_object_get(groups, key);
        json_object_set_new(groups, key,
                            json_pack("{sI sI sI}", "first",
                                      old == NULL ? (json_int_t)index : get_number(old, "first"),
                                      "ranks", get_number(old, "ranks") + 1, "threads",
                                      get_number(old, "threads") + get_number(rank, "threads")));
    }
    return groups;
}

static void warn_of_crowded_group(const json_t *group, const json_t *rank, json_t *warnings) {
    char who[64];
    if (get_number(group, "ranks") == 1) {
        snprintf(who, sizeof who, "rank %lld runs", get_number(group, "first"));
    } else {
        snprintf(who, sizeof who, "%lld ranks run", get_number(group, "ranks"));
    }
    bool is_confined = get_number(rank, "cpus") < get_number(rank, "host_cpus");
    const char *policy = getenv("OMP_WAIT_POLICY");
    bool may_spin =
        get_number(rank, "threads") > 1 && (policy == NULL || strcasecmp(policy, "passive") != 0);
    /* The driver has already given each rank all that it can. */
    const char *more_cpus = mb_choose_advice(
        "; give ranks more CPUs with mpirun --bind-to none or srun --cpus-per-task", "");
    WARN(warnings,
         "threads outnumber their CPUs: %s up to %lld threads on %lld of the %lld CPUs of %s, so "
         "they take turns and times include scheduling%s%s",
         who, get_number(group, "threads"), get_number(rank, "cpus"), get_number(rank, "host_cpus"),
         mb_json_get_text(rank, "host"), is_confined ? more_cpus : "",
         may_spin ? "; set OMP_WAIT_POLICY=passive" : "");
}

static void warn_of_crowding(const json_t *ranks, json_t *warnings) {
    json_t *groups = group_by_cpu_set(ranks);
    const json_t *worst = NULL;
    double worst_load = 1;
    const char *key;
    json_t *group;
    json_object_foreach (groups, key, group) {
        const json_t *rank = json_array_get(ranks, (size_t)get_number(group, "first"));
        double load = (double)get_number(group, "threads") / (double)get_number(rank, "cpus");
        if (load > worst_load) {
            worst_load = load;
            worst = group;
        }
    }
    if (worst != NULL) {
        warn_of_crowded_group(worst, json_array_get(ranks, (size_t)get_number(worst, "first")),
                              warnings);
    }
    json_decref(groups);
}

/* Each rank's OpenMP runtime knows nothing of the others, and begins at the same first CPU. */
static void warn_of_stacked_threads(const json_t *ranks, json_t *warnings) {
    json_t *groups = group_by_cpu_set(ranks);
    const char *key;
    json_t *group;
    json_object_foreach (groups, key, group) {
        if (omp_get_proc_bind() != omp_proc_bind_false && get_number(group, "ranks") > 1) {
            WARN(warnings,
                 "OMP_PROC_BIND puts the main threads of %lld ranks on one CPU, so times include "
                 "scheduling; set it to false, or give each rank CPUs of its own",
                 get_number(group, "ranks"));
            break;
        }
    }
    json_decref(groups);
}

static void warn_of_shared_host(const json_t *ranks, json_t *warnings) {
    const json_t *first = json_array_get(ranks, 0);
    for (size_t i = 1; i < json_array_size(ranks); i++) {
        if (is_same(first, json_array_get(ranks, i), "host")) {
            WARN(
                warnings,
                "ranks 0 and %zu are on one host, so their messages do not cross a network; use %s",
                i,
                mb_choose_advice("mpirun --map-by node or srun --ntasks-per-node=1",
                                 "matchbench submit, or run --hosts"));
            return;
        }
    }
}

static void warn_of_tcp(const json_t *ranks, json_t *warnings) {
    size_t index;
    json_t *rank;
    json_array_foreach (ranks, index, rank) {
        if (json_is_true(json_object_get(rank, "probe_uses_tcp")) &&
            json_is_true(json_object_get(rank, "infiniband"))) {
            WARN(warnings,
                 "%s has an active InfiniBand port, but the probe's pml ob1 sends over TCP, so "
                 "times are not those of InfiniBand",
                 mb_json_get_text(rank, "host"));
            return;
        }
    }
}

static void note_difference(const json_t *a, const json_t *b, const char *key, size_t rank,
                            json_t *differences) {
    if (!is_same(a, b, key) && json_object_get(differences, key) == NULL) {
        const char *left = json_string_value(json_object_get(a, key));
        const char *right = json_string_value(json_object_get(b, key));
        json_object_set_new(
            differences, key,
            json_sprintf("%s differs between ranks: '%s' on rank 0, '%s' on rank %zu", key,
                         left == NULL ? "(unset)" : left, right == NULL ? "(unset)" : right, rank));
    }
}

static void warn_of_differences(const json_t *ranks, json_t *warnings) {
    static const char *const observed[] = {"mpi_library", "pml",    "ucx_version",
                                           "cpu_model",   "kernel", "os"};
    const json_t *first = json_array_get(ranks, 0);
    json_t *differences = json_object();
    const char *key;
    json_t *value;
    for (size_t i = 1; i < json_array_size(ranks); i++) {
        const json_t *other = json_array_get(ranks, i);
        for (size_t k = 0; k < sizeof observed / sizeof *observed; k++) {
            note_difference(first, other, observed[k], i, differences);
        }
        json_t *variables[] = {json_object_get(first, "variables"),
                               json_object_get(other, "variables")};
        for (int side = 0; side < 2; side++) {
            json_object_foreach (variables[side], key, value) {
                note_difference(variables[0], variables[1], key, i, differences);
            }
        }
    }
    json_object_foreach (differences, key, value) {
        json_array_append(warnings, value);
    }
    json_decref(differences);
}

json_t *mb_warnings_find(const mb_run_t *run, const json_t *ranks) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    json_t *warnings = json_array();
    warn_of_crowding(ranks, warnings);
    warn_of_stacked_threads(ranks, warnings);
    if (benchmark->across_hosts) {
        warn_of_shared_host(ranks, warnings);
    }
    warn_of_tcp(ranks, warnings);
    warn_of_differences(ranks, warnings);
    const char *offload_doubt = mb_offload_find_doubt(&run->offload);
    if (offload_doubt != NULL) {
        WARN(warnings, "hardware matching was requested, but %s", offload_doubt);
    }
    if (!benchmark->without_mpi && run->probe == NULL &&
        getenv("MATCHBENCH_PROBE_BUILT_FOR") != NULL) {
        json_array_append_new(warnings, mb_json_text(run->why_no_probe.message));
    }
    return warnings;
}
