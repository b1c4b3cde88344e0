/* The life of one communicator's probe, and the rare ways into its queues. */
#include "probe/ob1/internal.h"

#include <stdio.h>
#include <stdlib.h>

#include "match/engines.h"

void mb_ob1_out_of_memory(void) {
    fputs("matchbench probe: out of memory for the matching queues\n", stderr);
    abort();
}

void mb_ob1_allocate_counts(mb_ob1_probe_t *probe) {
    probe->counts = calloc(1, sizeof *probe->counts);
    if (probe->counts == NULL) {
        mb_ob1_out_of_memory();
    }
}

static void repost(mb_match_entry_t *entry, void *probe) {
    mca_pml_ob1_recv_request_t *request = entry->item;
    mb_ob1_post(probe, entry->envelope.source, entry->envelope.tag, request,
                &request->req_match_entry);
}

static void keep_again(mb_match_entry_t *entry, void *probe) {
    mb_ob1_keep_unexpected(probe, entry->envelope.source, entry->envelope.tag, entry->item);
}

void mb_ob1_switch_engine(mb_ob1_probe_t *probe, const mb_match_engine_t *engine) {
    const mb_match_engine_t *old_engine = probe->engine;
    mb_matcher_t *old_matcher = probe->matcher;
    if (engine == old_engine) {
        return;
    }
    /* MPI_T can write any number here after registration has checked it. */
    bool valid_bins = mb_ob1_params.bins >= 1 && mb_ob1_params.bins <= MB_MATCH_MAX_BINS;
    mb_match_config_t config = {valid_bins ? (uint32_t)mb_ob1_params.bins : MB_MATCH_DEFAULT_BINS};
    probe->engine = engine;
    mb_ob1_profile_name_engine(&probe->profile, engine->name);
    probe->matcher = engine->create(&config);
    if (probe->matcher == NULL) {
        mb_ob1_out_of_memory();
    }
    if (old_engine != NULL) {
        old_engine->foreach(old_matcher, MB_QUEUE_POSTED, repost, probe);
        old_engine->foreach(old_matcher, MB_QUEUE_UNEXPECTED, keep_again, probe);
        old_engine->destroy(old_matcher);
    }
}

void mb_ob1_attach(ompi_communicator_t *comm) {
    mb_ob1_probe_t *probe = &comm->c_pml_comm->probe;
    if (mb_ob1_params.level == MB_PROBE_TIME) {
        mb_clock_calibrate();
    }
    bool is_profiled = mb_ob1_profile_attach(&probe->profile, comm);
    probe->level = (uint8_t)(mb_ob1_params.level | (is_profiled ? MB_LEVEL_PROFILED : 0));
    if (mb_ob1_params.engine == 0) {
        return;
    }
    probe->requested_engine = mb_match_engines[mb_ob1_params.engine - 1];
    if (probe->requested_engine->needs_hints) {
        mb_ob1_switch_engine(probe, &mb_match_list);
        mb_ob1_follow_hints(comm);
    } else {
        mb_ob1_switch_engine(probe, probe->requested_engine);
    }
}

void mb_ob1_detach(mb_ob1_probe_t *probe) {
    if (probe->engine != NULL) {
        probe->engine->destroy(probe->matcher);
    }
    free(probe->counts);
    mb_ob1_profile_detach(&probe->profile);
}

typedef struct {
    unsigned *lengths;
    int peers;
} tally_t;

/* Like ob1, this leaves out receives from any source. */
static void tally_entry(mb_match_entry_t *entry, void *context) {
    tally_t *tally = context;
    if (entry->envelope.source >= 0 && entry->envelope.source < tally->peers) {
        tally->lengths[entry->envelope.source]++;
    }
}

bool mb_ob1_count_by_peer(ompi_communicator_t *comm, mb_queue_id_t queue, unsigned *lengths) {
    mca_pml_ob1_comm_t *ob1 = comm->c_pml_comm;
    if (ob1->probe.requested_engine == NULL) {
        return false;
    }
    tally_t tally = {lengths, ompi_comm_size(comm)};
    memset(lengths, 0, (size_t)tally.peers * sizeof *lengths);
    OB1_MATCHING_LOCK(&ob1->matching_lock);
    ob1->probe.engine->foreach(ob1->probe.matcher, queue, tally_entry, &tally);
    OB1_MATCHING_UNLOCK(&ob1->matching_lock);
    return true;
}

static void print_entry(mb_match_entry_t *entry, void *queue_name) {
    opal_output(0, "%s: peer %d tag %d", (const char *)queue_name, entry->envelope.source,
                entry->envelope.tag);
}

void mb_ob1_dump(mb_ob1_probe_t *probe) {
    if (probe->engine != NULL) {
        probe->engine->foreach(probe->matcher, MB_QUEUE_POSTED, print_entry, "posted");
        probe->engine->foreach(probe->matcher, MB_QUEUE_UNEXPECTED, print_entry, "unexpected");
    }
}

typedef struct {
    ompi_communicator_t *comm;
    int (*is_revoked)(ompi_communicator_t *, mca_pml_ob1_recv_frag_t *);
    opal_list_t *dropped;
} revocation_t;

static void drop_if_revoked(mb_match_entry_t *entry, void *context) {
    const revocation_t *revocation = context;
    mb_ob1_probe_t *probe = &revocation->comm->c_pml_comm->probe;
    mca_pml_ob1_recv_frag_t *frag = entry->item;
    if (revocation->is_revoked(revocation->comm, frag)) {
        probe->engine->umq_remove(probe->matcher, entry);
        opal_list_append(revocation->dropped, &frag->super.super);
    }
}

void mb_ob1_drop_revoked(ompi_communicator_t *comm,
                         int (*is_revoked)(ompi_communicator_t *, mca_pml_ob1_recv_frag_t *),
                         opal_list_t *dropped) {
    mb_ob1_probe_t *probe = &comm->c_pml_comm->probe;
    revocation_t revocation = {comm, is_revoked, dropped};
    if (probe->profile.recorder.stream != NULL) {
        mb_stream_stop(probe->profile.recorder.stream, MB_TRACE_REVOKED);
    }
    if (probe->engine != NULL) {
        probe->engine->foreach(probe->matcher, MB_QUEUE_UNEXPECTED, drop_if_revoked, &revocation);
    }
}
