/* Publishes the probe through MPI_T. docs/reference/probes.md lists the variables. */
#include "probe/ob1/internal.h"

#include <stdio.h>

#include "ompi/mca/bml/base/base.h"
#include "opal/mca/base/mca_base_pvar.h"

typedef struct {
    const char *name;
    const char *help;
    int pvar_class;
    size_t offset; /* in mb_search_counts_t */
    int count;
    bool summed; /* published as the one total of its values */
} field_t;

static const field_t fields[] = {
    {"searches", "Number of searches", MPI_T_PVAR_CLASS_COUNTER,
     offsetof(mb_search_counts_t, depth_histogram), MB_HISTOGRAM_BINS, true},
    {"items", "Entries examined", MPI_T_PVAR_CLASS_COUNTER, offsetof(mb_search_counts_t, items), 1,
     false},
    {"time_ns", "Nanoseconds spent searching", MPI_T_PVAR_CLASS_TIMER,
     offsetof(mb_search_counts_t, time_ns), 1, false},
    {"max_depth", "Deepest search since this variable was last started", MPI_T_PVAR_CLASS_SIZE,
     offsetof(mb_search_counts_t, max_depth), 1, false},
    {"depth_histogram", "Searches by depth: 0, 1, 2-3, 4-7 and so on", MPI_T_PVAR_CLASS_COUNTER,
     offsetof(mb_search_counts_t, depth_histogram), MB_HISTOGRAM_BINS, false},
    {"time_histogram", "Searches by nanoseconds: 0, 1, 2-3, 4-7 and so on",
     MPI_T_PVAR_CLASS_COUNTER, offsetof(mb_search_counts_t, time_histogram), MB_HISTOGRAM_BINS,
     false},
};

enum { FIELD_COUNT = sizeof fields / sizeof *fields };

typedef struct {
    const field_t *field;
    size_t offset; /* in mb_match_counts_t */
} counter_t;

/* MPI_T lists ob1's variables under any PML, but only ob1 gives a communicator this state. */
static mca_pml_ob1_comm_t *find_ob1_state(void *comm) {
    return mca_pml_ob1.enabled ? ((ompi_communicator_t *)comm)->c_pml_comm : NULL;
}

static int read_counter(const mca_base_pvar_t *pvar, void *value, void *comm) {
    const counter_t *counter = pvar->ctx;
    mca_pml_ob1_comm_t *ob1 = find_ob1_state(comm);
    size_t size = (size_t)counter->field->count * sizeof(uint64_t);
    mb_histogram_t copy = {{0}};

    OB1_MATCHING_LOCK(&ob1->matching_lock);
    if (ob1->probe.counts != NULL) {
        memcpy(copy.bins, (const char *)ob1->probe.counts + counter->offset, size);
    }
    OB1_MATCHING_UNLOCK(&ob1->matching_lock);
    if (counter->field->summed) {
        *(unsigned long long *)value = mb_histogram_total(&copy);
    } else {
        memcpy(value, copy.bins, size);
    }
    return OMPI_SUCCESS;
}

static int on_handle_event(mca_base_pvar_t *pvar, mca_base_pvar_event_t event, void *comm,
                           int *count) {
    const counter_t *counter = pvar->ctx;
    if (event == MCA_BASE_PVAR_HANDLE_BIND) {
        *count = counter == NULL || counter->field->summed ? 1 : counter->field->count;
        return find_ob1_state(comm) == NULL ? OMPI_ERR_NOT_AVAILABLE : OMPI_SUCCESS;
    }
    /* Open MPI's own high-water-mark class can never fall, so a maximum restarts here. */
    if (event == MCA_BASE_PVAR_HANDLE_START && pvar->var_class == MPI_T_PVAR_CLASS_SIZE &&
        counter != NULL) {
        mca_pml_ob1_comm_t *ob1 = find_ob1_state(comm);
        OB1_MATCHING_LOCK(&ob1->matching_lock);
        if (ob1->probe.counts != NULL) {
            memset((char *)ob1->probe.counts + counter->offset, 0, sizeof(uint64_t));
        }
        OB1_MATCHING_UNLOCK(&ob1->matching_lock);
    }
    return OMPI_SUCCESS;
}

static int read_engine(const mca_base_pvar_t *pvar, void *value, void *comm) {
    (void)pvar;
    const mb_match_engine_t *engine = find_ob1_state(comm)->probe.engine;
    int number = 0;
    for (int i = 0; mb_match_engines[i] != NULL; i++) {
        number = mb_match_engines[i] == engine ? i + 1 : number;
    }
    *(int *)value = number;
    return OMPI_SUCCESS;
}

static int read_overtaking(const mca_base_pvar_t *pvar, void *value, void *comm) {
    (void)pvar;
    *(int *)value = OMPI_COMM_CHECK_ASSERT_ALLOW_OVERTAKE((ompi_communicator_t *)comm);
    return OMPI_SUCCESS;
}

static bool is_reached_by_tcp(const mca_pml_ob1_comm_proc_t *peer) {
    const mca_bml_base_endpoint_t *endpoint = mca_bml_base_get_endpoint(peer->ompi_proc);
    for (size_t i = 0; endpoint != NULL && i < endpoint->btl_eager.arr_size; i++) {
        const mca_btl_base_module_t *btl = endpoint->btl_eager.bml_btls[i].btl;
        if (strcmp(btl->btl_component->btl_version.mca_component_name, "tcp") == 0) {
            return true;
        }
    }
    return false;
}

static int read_tcp_peers(const mca_base_pvar_t *pvar, void *value, void *comm) {
    (void)pvar;
    const mca_pml_ob1_comm_t *ob1 = find_ob1_state(comm);
    int peers = 0;
    for (size_t i = 0; i < ob1->num_procs; i++) {
        peers += ob1->procs[i] != NULL && is_reached_by_tcp(ob1->procs[i]);
    }
    *(int *)value = peers;
    return OMPI_SUCCESS;
}

static int read_clock_floor(const mca_base_pvar_t *pvar, void *value, void *comm) {
    (void)pvar;
    (void)comm;
    *(int *)value = (int)mb_clock_measure_floor();
    return OMPI_SUCCESS;
}

static void register_counter(const char *name, counter_t *counter) {
    mca_base_component_pvar_register(
        &mca_pml_ob1_component.pmlm_version, name, counter->field->help, OPAL_INFO_LVL_4,
        counter->field->pvar_class, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL, MPI_T_BIND_MPI_COMM,
        MCA_BASE_PVAR_FLAG_READONLY, read_counter, NULL, on_handle_event, counter);
}

static void register_state(const char *name, const char *help, mca_base_var_enum_t *choices,
                           mca_base_get_value_fn_t read) {
    /* ompi_info runs off the end of its list of lines if a variable has both help and choices. */
    mca_base_component_pvar_register(
        &mca_pml_ob1_component.pmlm_version, name, choices != NULL ? NULL : help, OPAL_INFO_LVL_4,
        choices != NULL ? MPI_T_PVAR_CLASS_STATE : MPI_T_PVAR_CLASS_GENERIC, MCA_BASE_VAR_TYPE_INT,
        choices, MPI_T_BIND_MPI_COMM, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
        read, NULL, on_handle_event, NULL);
}

void mb_ob1_register_pvars(mca_base_var_enum_t *engine_names) {
    static const char *const outcomes[] = MB_OUTCOME_NAMES;
    static counter_t counters[MB_OUTCOME_COUNT][FIELD_COUNT];
    for (size_t outcome = 0; outcome < MB_OUTCOME_COUNT; outcome++) {
        for (size_t i = 0; i < FIELD_COUNT; i++) {
            char name[64];
            snprintf(name, sizeof name, "match_%s_%s", outcomes[outcome], fields[i].name);
            counters[outcome][i] = (counter_t){
                &fields[i], offsetof(mb_match_counts_t, searches) +
                                outcome * sizeof(mb_search_counts_t) + fields[i].offset};
            register_counter(name, &counters[outcome][i]);
        }
    }

    static const field_t arrivals = {.help = "Messages that had to wait for an earlier one",
                                     .pvar_class = MPI_T_PVAR_CLASS_COUNTER,
                                     .count = 1};
    static counter_t out_of_sequence = {&arrivals, offsetof(mb_match_counts_t, out_of_sequence)};
    register_counter("match_out_of_sequence", &out_of_sequence);

    register_state("match_engine_in_effect", "The engine that matches on this communicator now",
                   engine_names, read_engine);
    register_state("match_overtaking", "1 if ob1 lets messages overtake on this communicator", NULL,
                   read_overtaking);
    register_state("match_tcp_peers", "Peers, of those used so far, that are reached over TCP",
                   NULL, read_tcp_peers);
    register_state("match_clock_floor_ns", "What timing a search of no length would give", NULL,
                   read_clock_floor);
}
