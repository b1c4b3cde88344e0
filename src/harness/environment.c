#include "harness/environment.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/tuning.h"
#include "harness/common/job.h"
#include "harness/common/text.h"
#include "harness/environment/system.h"
#include "harness/output/output.h"
#include "harness/warnings.h"

static json_t *list_variables(void) {
    json_t *variables = json_object();
    for (char **entry = environ; *entry != NULL; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals != NULL && mb_is_tuning_variable(*entry)) {
            char name[256];
            snprintf(name, sizeof name, "%.*s", (int)(equals - *entry), *entry);
            json_object_set_new(variables, name, mb_json_text(equals + 1));
        }
    }
    return variables;
}

static json_t *text_or_null(const char *text) {
    return text[0] == '\0' ? json_null() : mb_json_text(text);
}

/* Over the last minute, so it includes earlier launches of the same study. */
static json_t *find_load_average(void) {
    double load;
    return getloadavg(&load, 1) == 1 ? json_real(load) : json_null();
}

static json_t *describe_rank(const mb_run_t *run) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    json_t *rank = json_pack(
        "{so sI so so so so sb}", "host", mb_json_text(host), "threads",
        (json_int_t)run->most_threads, "variables", list_variables(), "mpi_library",
        text_or_null(run->library.version), "pml", text_or_null(run->library.pml), "ucx_version",
        text_or_null(run->library.ucx_version), "infiniband", mb_system_has_active_rdma_port());
    json_object_set_new(rank, "host_load", find_load_average());
    mb_machine_describe(&run->machine, rank);
    int rank_on_host = 0;
    if (mb_job.started) {
        MPI_Comm_rank(mb_job.host, &rank_on_host);
    }
    mb_system_describe(rank, rank_on_host == 0);
    if (run->probe != NULL) {
        run->probe->describe_rank(rank);
    }
    return rank;
}

static json_t *collect(const json_t *ranks, const char *key) {
    json_t *values = json_array();
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_array_append(values, json_object_get(json_array_get(ranks, i), key));
    }
    return values;
}

/* Each kind once, so that one host with other firmware shows. */
static json_t *list_kinds_of_cards(const json_t *ranks) {
    json_t *seen = json_object(), *kinds = json_array();
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        size_t index;
        json_t *card;
        json_array_foreach (json_object_get(json_array_get(ranks, i), "network_cards"), index,
                            card) {
            if (json_object_get(seen, json_string_value(card)) == NULL) {
                json_object_set(seen, json_string_value(card), card);
                json_array_append(kinds, card);
            }
        }
    }
    json_decref(seen);
    return kinds;
}

static const char *name_thread_level(int level) {
    return level == MPI_THREAD_MULTIPLE     ? "multiple"
           : level == MPI_THREAD_SERIALIZED ? "serialized"
           : level == MPI_THREAD_FUNNELED   ? "funneled"
                                            : "single";
}

static double find_timer_resolution(void) {
    struct timespec tick = {0, 0};
    clock_getres(CLOCK_MONOTONIC, &tick);
    return mb_job.started ? MPI_Wtick() : (double)tick.tv_sec + 1e-9 * (double)tick.tv_nsec;
}

static json_t *describe_job(const mb_run_t *run, const json_t *ranks) {
    static const char *const from_rank_0[] = {
        "mpi_library",          "pml",    "ucx_version", "cpu_model", "infiniband", "variables",
        "probe_clock_floor_ns", "kernel", "os",
    };
    json_t *environment =
        json_pack("{ss* si so so ss ss* ss ss ss sf}", "thread_level",
                  mb_job.started ? name_thread_level(mb_job.thread_level) : NULL, "ranks",
                  mb_job.ranks, "hosts", collect(ranks, "host"), "cpu_sets",
                  collect(ranks, "cpu_set"), "probe", run->probe != NULL ? "loaded" : "absent",
                  "probe_kind", run->probe != NULL ? run->probe->name : NULL, "probe_level",
                  mb_probe_level_names[run->probe_level], "compiler", MB_COMPILER, "compiler_flags",
                  MB_COMPILER_FLAGS, "timer_resolution_s", find_timer_resolution());
    for (size_t i = 0; i < sizeof from_rank_0 / sizeof *from_rank_0; i++) {
        json_t *value = json_object_get(json_array_get(ranks, 0), from_rank_0[i]);
        if (value != NULL) {
            json_object_set(environment, from_rank_0[i], value);
        }
    }
    static const char *const from_every_rank[] = {"cores", "host_cpus", "host_cores", "host_load"};
    for (size_t i = 0; i < sizeof from_every_rank / sizeof *from_every_rank; i++) {
        json_object_set_new(environment, from_every_rank[i], collect(ranks, from_every_rank[i]));
    }
    json_object_set_new(environment, "network_cards", list_kinds_of_cards(ranks));
    if (mb_job.started) {
        json_object_set_new(environment, "offload", mb_offload_describe(&run->offload));
    }
    json_object_update(environment, run->runtime_environment);
    return environment;
}

void mb_environment_report(const mb_run_t *run) {
    json_t *ranks = mb_job_gather(describe_rank(run));
    if (ranks != NULL) {
        mb_output_write_run(describe_job(run, ranks), mb_warnings_find(run, ranks));
        json_decref(ranks);
    }
}
