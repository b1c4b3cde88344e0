/* The measured communicators, and counting on them. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/common/job.h"
#include "harness/measurement.h"
#include "harness/session.h"

static const char *const wildcard_hints[] = {"mpi_assert_no_any_source", "mpi_assert_no_any_tag",
                                             NULL};

static MPI_Info new_assertions(bool hints, bool overtaking) {
    MPI_Info info;
    MPI_Info_create(&info);
    for (size_t i = 0; hints && wildcard_hints[i] != NULL; i++) {
        MPI_Info_set(info, wildcard_hints[i], "true");
    }
    if (overtaking) {
        MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    }
    return info;
}

static bool has_wildcard_hints(MPI_Comm comm) {
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    bool has_all = true;
    for (size_t i = 0; wildcard_hints[i] != NULL; i++) {
        char value[sizeof "false"] = "";
        int found;
        MPI_Info_get(info, wildcard_hints[i], sizeof value - 1, value, &found);
        has_all = has_all && found && strcmp(value, "true") == 0;
    }
    MPI_Info_free(&info);
    return has_all;
}

static int make_comm(const mb_case_t *c, bool overtaking, MPI_Comm *comm) {
    MPI_Info of_session = new_assertions(true, false);
    MPI_Info own = new_assertions(c->hints && !c->session, overtaking);
    int code = c->session ? mb_session_make_comm(of_session, own, comm)
                          : MPI_Comm_dup_with_info(MPI_COMM_WORLD, own, comm);
    MPI_Info_free(&own);
    MPI_Info_free(&of_session);
    return code;
}

/* A library has only so many context ids, and running out is a refusal, not a crash. */
static mb_status_t make_comms(mb_case_t *c, const mb_needs_t *needs) {
    mb_measurement_t *measurement = c->measurement;
    MPI_Errhandler usual;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &usual);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    while (measurement->comm_count < needs->communicators &&
           make_comm(c, needs->overtaking, &measurement->comms[measurement->comm_count]) ==
               MPI_SUCCESS) {
        MPI_Comm_set_errhandler(measurement->comms[measurement->comm_count++], usual);
        mb_note_progress();
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, usual);
    MPI_Errhandler_free(&usual);
    if (c->session && measurement->comm_count == 0) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "this MPI made no communicator from a session; under Open MPI, try pml ob1");
    }
    if (measurement->comm_count < needs->communicators) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "needs %" PRIu64 " communicators, but this MPI gave only %zu",
                       needs->communicators, measurement->comm_count);
    }
    return MB_OK;
}

static void record_what_is_in_effect(mb_case_t *c, const char *requested, bool overtaking) {
    json_object_set_new(c->params, "engine", json_string(c->engine));
    if (strcmp(c->engine, requested) != 0 && strcmp(requested, "stock") != 0) {
        json_object_set_new(c->params, "engine_requested", json_string(requested));
        const char *why = json_string_value(json_object_get(c->observed, "why_no_engine"));
        if (why == NULL) {
            mb_case_warn(c, "the %s engine needs --hints, so %s was in effect", requested,
                         c->engine);
        } else {
            mb_case_warn(c, "%s was in effect and not %s, because %s", c->engine, requested, why);
        }
    }
    if (overtaking && json_is_false(json_object_get(c->observed, "overtaking"))) {
        mb_case_warn(c, "overtaking was asked for, but this library kept messages in order");
    }
}

mb_status_t mb_comms_open(mb_case_t *c, const mb_needs_t *needs) {
    mb_measurement_t *measurement = c->measurement;
    const mb_probe_t *probe = measurement->run->probe;
    if (needs->communicators == 0) {
        return MB_OK;
    }
    measurement->comms = calloc(needs->communicators, sizeof(MPI_Comm));
    measurement->meters = calloc(needs->communicators, sizeof(mb_meter_t *));
    bool allocated = measurement->comms != NULL && measurement->meters != NULL;
    if (!mb_job_min(allocated) || !allocated) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    if (probe != NULL) {
        probe->select(c->engine, c->probe, c->bins);
    }
    MB_TRY(mb_job_agree(make_comms(c, needs), &c->error));
    if (c->session) {
        /* The standard defines these hints only for communicators, so a library may drop them. */
        bool has_hints = has_wildcard_hints(measurement->comms[0]);
        json_object_set_new(c->observed, "session_hints_inherited", json_boolean(has_hints));
        if (!has_hints) {
            mb_case_warn(c, "the session's hints did not reach its communicator");
        }
    }
    const char *requested = c->engine;
    for (size_t i = 0; probe != NULL && i < measurement->comm_count; i++) {
        measurement->meters[i] = probe->open(measurement->comms[i], c);
    }
    record_what_is_in_effect(c, requested, needs->overtaking);
    return MB_OK;
}

mb_status_t mb_comms_check_engine(mb_case_t *c) {
    const mb_measurement_t *measurement = c->measurement;
    const mb_probe_t *probe = measurement->run->probe;
    if (probe == NULL || probe->is_engine_in_use == NULL || measurement->comm_count == 0) {
        return MB_OK;
    }
    /* Rank 0's engine at the start is the one in the record. */
    bool is_named = mb_job_min(c->rank != 0 || strcmp(c->engine, probe->only_engine) == 0);
    if (mb_job_min(probe->is_engine_in_use() == is_named)) {
        return MB_OK;
    }
    return MB_FAIL(&c->error, MB_UNSUPPORTED,
                   "the %s engine gave way on only some ranks, or during the case, so the figures "
                   "are of no one engine",
                   probe->only_engine);
}

void mb_comms_close(mb_case_t *c) {
    mb_measurement_t *measurement = c->measurement;
    for (size_t i = 0; i < measurement->comm_count; i++) {
        if (measurement->meters[i] != NULL) {
            measurement->run->probe->close(measurement->meters[i]);
        }
        MPI_Comm_free(&measurement->comms[i]);
    }
    free(measurement->comms);
    free(measurement->meters);
    measurement->comms = NULL;
    measurement->meters = NULL;
    measurement->comm_count = 0;
}

const MPI_Comm *mb_case_comms(const mb_case_t *c) {
    return c->measurement->comms;
}

void mb_case_count_on(mb_case_t *c, MPI_Comm comm) {
    mb_measurement_t *measurement = c->measurement;
    const mb_probe_t *probe = measurement->run->probe;
    if (probe != NULL) {
        const char *requested = c->engine;
        probe->close(measurement->meters[0]);
        measurement->meters[0] = probe->open(comm, c);
        record_what_is_in_effect(c, requested, false);
    }
}

/* Where the PMPI library traces this process, it learns which calls belong to a trial. */
static void mark_in_trace(const mb_case_t *c, bool begins) {
    static void (*mark)(bool);
    static bool has_looked;
    if (!has_looked) {
        *(void **)&mark = dlsym(RTLD_DEFAULT, "matchbench_mark_count");
        has_looked = true;
    }
    if (mark != NULL && !c->warming_up) {
        mark(begins);
    }
}

void mb_case_begin_count(mb_case_t *c) {
    const mb_measurement_t *measurement = c->measurement;
    mark_in_trace(c, true);
    mb_card_tally(c, true);
    for (size_t i = 0; c->probe != MB_PROBE_OFF && i < measurement->comm_count; i++) {
        measurement->run->probe->begin(measurement->meters[i]);
    }
}

void mb_case_end_count(mb_case_t *c, mb_match_counts_t *counts) {
    mb_measurement_t *measurement = c->measurement;
    mb_card_tally(c, false);
    mark_in_trace(c, false);
    memset(counts, 0, sizeof *counts);
    for (size_t i = 0; c->probe != MB_PROBE_OFF && i < measurement->comm_count; i++) {
        mb_match_counts_t part = {0};
        measurement->run->probe->end(measurement->meters[i], &part);
        mb_match_counts_merge(counts, &part);
    }
    if (counts->in_hardware > 0) {
        c->search = MB_SEARCH_UNKNOWN; /* the card's searches are out of sight */
    }
    if (!c->warming_up) {
        mb_match_counts_merge(&measurement->counts, counts);
    }
}
