/* Reads the Open MPI plugin through MPI_T, so the benchmarks stay plain MPI programs. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "harness/common/command.h"
#include "harness/common/job.h"
#include "harness/common/remedy.h"
#include "harness/probes/pvar_object.h"
#include "harness/probes/reader.h"

#define PREFIX "pml_ob1_match_"

typedef struct {
    const char *name;
    int pvar_class;
    size_t offset;
    int values;
} field_t;

static const field_t fields[] = {
    {"items", MPI_T_PVAR_CLASS_COUNTER, offsetof(mb_search_counts_t, items), 1},
    {"time_ns", MPI_T_PVAR_CLASS_TIMER, offsetof(mb_search_counts_t, time_ns), 1},
    {"max_depth", MPI_T_PVAR_CLASS_SIZE, offsetof(mb_search_counts_t, max_depth), 1},
    {"depth_histogram", MPI_T_PVAR_CLASS_COUNTER, offsetof(mb_search_counts_t, depth_histogram),
     MB_HISTOGRAM_BINS},
    {"time_histogram", MPI_T_PVAR_CLASS_COUNTER, offsetof(mb_search_counts_t, time_histogram),
     MB_HISTOGRAM_BINS},
};

enum { FIELDS = sizeof fields / sizeof *fields, COUNTERS = MB_OUTCOME_COUNT * FIELDS + 1 };

typedef struct {
    MPI_T_pvar_handle handle;
    size_t offset; /* in mb_match_counts_t */
} counter_t;

struct mb_meter {
    counter_t counters[COUNTERS];
};

static MPI_T_pvar_session session;

static void require(bool holds, const char *name) {
    if (!holds) {
        mb_error_t error;
        mb_error_set(&error,
                     "the probe does not fit this build of matchbench (MPI_T: " PREFIX "%s); %s",
                     name, mb_choose_remedy("run scripts/build-probe again"));
        mb_abandon(MB_UNSUPPORTED, error.message);
    }
}

static MPI_T_pvar_handle bind(const char *name, int pvar_class, int values, MPI_Comm comm) {
    char full_name[128];
    snprintf(full_name, sizeof full_name, PREFIX "%s", name);
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    int index, count = 0;
    mb_pvar_object_t object = {.comm = comm};
    require(MPI_T_pvar_get_index(full_name, pvar_class, &index) == MPI_SUCCESS &&
                MPI_T_pvar_handle_alloc(session, index, &object, &handle, &count) == MPI_SUCCESS &&
                count == values,
            name);
    return handle;
}

static int read_int(const char *name, int pvar_class, MPI_Comm comm) {
    MPI_T_pvar_handle handle = bind(name, pvar_class, 1, comm);
    int value = 0;
    require(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS, name);
    MPI_T_pvar_handle_free(session, &handle);
    return value;
}

static void write_int(const char *name, int value) {
    char full_name[128];
    snprintf(full_name, sizeof full_name, PREFIX "%s", name);
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    int index, count;
    require(MPI_T_cvar_get_index(full_name, &index) == MPI_SUCCESS &&
                MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS &&
                MPI_T_cvar_write(handle, &value) == MPI_SUCCESS,
            name);
    MPI_T_cvar_handle_free(&handle);
}

static bool explain_absence(const mb_library_t *library, mb_error_t *why) {
    bool is_open_mpi = library->pml[0] != '\0';
    if (!is_open_mpi || strcmp(library->pml, "ucx") == 0) {
        return false;
    }
    const char *built_for = getenv("MATCHBENCH_PROBE_BUILT_FOR");
    if (strcmp(library->pml, "ob1") != 0) {
        mb_error_set(why, "the probe is not loaded: pml %s is in use, which never reaches ob1",
                     library->pml);
    } else if (built_for != NULL) {
        mb_error_set(why,
                     "the probe built for Open MPI %.20s did not load in %.*s; it is stale or has "
                     "moved, so %s",
                     built_for, (int)strcspn(library->version, ","), library->version,
                     mb_choose_remedy("run scripts/build-probe again"));
    } else {
        mb_error_set(why, "the probe is not loaded; %s",
                     mb_choose_remedy("run scripts/build-probe and source its env.sh"));
    }
    return true;
}

/*
 * Starting MPI_T makes Open MPI load all its components again, which can double the time of a
 * start. So this first asks the function that MPI_T_cvar_get_index itself calls.
 */
static bool is_surely_absent(void) {
    int (*find_variable)(const char *, int *);
    *(void **)&find_variable = dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name");
    int index;
    return find_variable != NULL && find_variable(PREFIX "engine", &index) != 0;
}

static bool connect(const mb_library_t *library) {
    int provided, index;
    /* Open MPI takes the level given here as the whole library's, so give the one in force. */
    if (strcmp(library->pml, "ob1") != 0 || is_surely_absent() ||
        MPI_T_init_thread(mb_job.thread_level, &provided) != MPI_SUCCESS) {
        return false;
    }
    if (MPI_T_cvar_get_index(PREFIX "engine", &index) != MPI_SUCCESS) {
        MPI_T_finalize();
        return false;
    }
    require(MPI_T_pvar_session_create(&session) == MPI_SUCCESS, "engine");
    return true;
}

static void disconnect(void) {
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

static void describe_rank(json_t *rank) {
    int tcp_peers = read_int("tcp_peers", MPI_T_PVAR_CLASS_GENERIC, mb_job.control);
    int clock_floor = read_int("clock_floor_ns", MPI_T_PVAR_CLASS_GENERIC, mb_job.control);
    json_object_set_new(rank, "probe_uses_tcp", json_boolean(tcp_peers > 0));
    json_object_set_new(rank, "probe_clock_floor_ns", json_integer(clock_floor));
}

static void select_engine(const char *engine, mb_probe_level_t level, uint32_t bins) {
    int number = 0;
    while (strcmp(mb_engine_names[number], engine) != 0) {
        number++;
    }
    write_int("engine", number);
    write_int("probe", (int)level);
    write_int("bins", (int)bins);
}

static const char *read_engine(MPI_Comm comm) {
    int number = read_int("engine_in_effect", MPI_T_PVAR_CLASS_STATE, comm);
    for (int i = 0; i <= number; i++) {
        require(mb_engine_names[i] != NULL, "engine_in_effect");
    }
    return mb_engine_names[number];
}

static mb_meter_t *open_meter(MPI_Comm comm, mb_case_t *c) {
    static const char *const outcomes[] = MB_OUTCOME_NAMES;
    c->engine = read_engine(comm);
    bool is_list = strcmp(c->engine, "stock") == 0 || strcmp(c->engine, "list") == 0 ||
                   (strcmp(c->engine, "bins") == 0 && c->bins == 1);
    c->search = is_list ? MB_SEARCH_ONE_LIST : MB_SEARCH_UNKNOWN;
    json_object_set_new(c->observed, "overtaking",
                        json_boolean(read_int("overtaking", MPI_T_PVAR_CLASS_GENERIC, comm)));
    mb_meter_t *meter = malloc(sizeof *meter);
    if (meter == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    counter_t *counter = meter->counters;
    for (size_t outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        for (const field_t *field = fields; field < fields + FIELDS; field++) {
            char name[64];
            snprintf(name, sizeof name, "%s_%s", outcomes[outcome], field->name);
            *counter++ = (counter_t){bind(name, field->pvar_class, field->values, comm),
                                     offsetof(mb_match_counts_t, searches) +
                                         outcome * sizeof(mb_search_counts_t) + field->offset};
        }
    }
    *counter = (counter_t){bind("out_of_sequence", MPI_T_PVAR_CLASS_COUNTER, 1, comm),
                           offsetof(mb_match_counts_t, out_of_sequence)};
    return meter;
}

static void close_meter(mb_meter_t *meter) {
    for (int i = 0; i < COUNTERS; i++) {
        MPI_T_pvar_handle_free(session, &meter->counters[i].handle);
    }
    free(meter);
}

static void begin(mb_meter_t *meter) {
    for (int i = 0; i < COUNTERS; i++) {
        MPI_T_pvar_handle handle = meter->counters[i].handle;
        require(MPI_T_pvar_start(session, handle) == MPI_SUCCESS, "*, start");
    }
}

static void end(mb_meter_t *meter, mb_match_counts_t *since_begin) {
    for (int i = 0; i < COUNTERS; i++) {
        const counter_t *counter = &meter->counters[i];
        require(MPI_T_pvar_read(session, counter->handle, (char *)since_begin + counter->offset) ==
                        MPI_SUCCESS &&
                    MPI_T_pvar_stop(session, counter->handle) == MPI_SUCCESS,
                "*, read");
        MPI_T_pvar_reset(session, counter->handle);
    }
}

const mb_probe_t mb_ob1_probe = {
    .name = "ob1",
    .explain_absence = explain_absence,
    .connect = connect,
    .disconnect = disconnect,
    .describe_rank = describe_rank,
    .select = select_engine,
    .open = open_meter,
    .close = close_meter,
    .begin = begin,
    .end = end,
};
