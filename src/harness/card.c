/* A case and the network card: letting the card match, and recording how much it did. */
#include <stdlib.h>

#include "harness/common/job.h"
#include "harness/measurement.h"

enum { PRIMING_TAG = 0 };

/*
 * UCX hands a receive to the card only once a large message with the same source and communicator
 * has come through that card (ucp_tag_offload_unexp in its src/ucp/tag/offload.h). Receives that
 * were posted earlier stay in software, and keep later ones in their bucket there too.
 */
void mb_case_prime(const mb_case_t *c, const int *peers, int peer_count) {
    const mb_measurement_t *measurement = c->measurement;
    if (!measurement->run->offload.ucx_matches || peer_count == 0) {
        return;
    }
    size_t count = (size_t)peer_count;
    char *buffers = calloc(count + 1, MB_OFFLOAD_LARGE_BYTES); /* the last is the one to send */
    MPI_Request *requests = calloc(2 * count, sizeof(MPI_Request));
    if (buffers == NULL || requests == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    for (size_t comm = 0; comm < measurement->comm_count; comm++) {
        for (size_t i = 0; i < count; i++) {
            MPI_Isend(buffers + count * MB_OFFLOAD_LARGE_BYTES, MB_OFFLOAD_LARGE_BYTES, MPI_CHAR,
                      peers[i], PRIMING_TAG, measurement->comms[comm], &requests[i]);
        }
        for (size_t i = 0; i < count; i++) {
            MPI_Irecv(buffers + i * MB_OFFLOAD_LARGE_BYTES, MB_OFFLOAD_LARGE_BYTES, MPI_CHAR,
                      peers[i], PRIMING_TAG, measurement->comms[comm], &requests[count + i]);
        }
        MPI_Waitall(2 * peer_count, requests, MPI_STATUSES_IGNORE);
        mb_note_progress();
    }
    free(requests);
    free(buffers);
}

void mb_case_receives_only_replies(mb_case_t *c) {
    c->measurement->receives_only_replies = true;
}

static bool can_tally(const mb_run_t *run) {
    return run->probe != NULL && run->probe->set_tally != NULL;
}

void mb_card_tally(mb_case_t *c, bool is_timing) {
    mb_measurement_t *measurement = c->measurement;
    bool counts = is_timing && !c->warming_up && !measurement->receives_only_replies &&
                  measurement->pass != MB_PASS_COUNTED;
    for (size_t i = 0; can_tally(measurement->run) && i < measurement->comm_count; i++) {
        measurement->run->probe->set_tally(measurement->meters[i],
                                           counts ? &measurement->tally : NULL);
    }
}

void mb_card_record_share(mb_case_t *c) {
    const mb_measurement_t *measurement = c->measurement;
    if (!can_tally(measurement->run)) {
        return;
    }
    uint64_t sums[] = {measurement->tally.by_card, measurement->tally.in_software};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, mb_job.control);
    uint64_t all = sums[0] + sums[1];
    json_object_set_new(
        c->observed, "timed_matches",
        json_pack("{sI sI so}", "by_card", (json_int_t)sums[0], "in_software", (json_int_t)sums[1],
                  "card_share", all == 0 ? json_null() : json_real((double)sums[0] / (double)all)));
    if (measurement->run->offload.requested) {
        uint64_t most = mb_job_max(measurement->tally.by_card);
        json_object_set_new(c->observed, "hardware_matches", json_integer((json_int_t)most));
    }
}
