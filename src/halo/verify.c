/* After every round: the data arrived, and the probe's counts are what they must be. */
#include <inttypes.h>

#include "halo/halo.h"
#include "matchbench/payload.h"
#include "matchbench/statistics.h"

static mb_status_t verify_status(mb_case_t *c, const mb_team_t *receives, uint32_t index) {
    const mb_transfer_t *receive = &receives->transfers[index];
    const MPI_Status *status = &receives->statuses[index];
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    if (status->MPI_SOURCE != receive->peer || status->MPI_TAG != receive->tag ||
        (size_t)bytes != receives->size) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "rank %d expected %zu bytes with tag %d from rank %d, but got %d bytes with "
                       "tag %d from rank %d",
                       c->rank, receives->size, receive->tag, receive->peer, bytes, status->MPI_TAG,
                       status->MPI_SOURCE);
    }
    return MB_OK;
}

static mb_status_t verify_message(mb_case_t *c, const mb_team_t *receives, uint32_t index) {
    const mb_transfer_t *receive = &receives->transfers[index];
    if (receives->face_count == 0) {
        MB_TRY(verify_status(c, receives, index));
    }
    size_t damage = mb_payload_find_damage(mb_team_payload(receives, index), receives->size,
                                           mb_payload_key(c->round, receive->peer, receive->tag));
    if (damage < receives->size) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "rank %d got wrong data at byte %zu of the message with tag %d from rank %d",
                       c->rank, damage, receive->tag, receive->peer);
    }
    return MB_OK;
}

static bool has_exact_depth(const mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    return config->order != MB_HALO_RACE && config->comm == MB_HALO_SHARED && !config->overtaking &&
           config->exchange == MB_EXCHANGE_MESSAGES && c->search == MB_SEARCH_ONE_LIST;
}

static mb_status_t verify_counts(mb_case_t *c, mb_halo_t *halo) {
    const mb_search_counts_t *hit = &halo->counts.searches[MB_POSTED_HIT];
    uint64_t hits = mb_histogram_total(&hit->depth_histogram) + halo->counts.in_hardware;
    uint64_t misses = mb_histogram_total(&halo->counts.searches[MB_POSTED_MISS].depth_histogram);
    uint32_t messages = (uint32_t)mb_team_count_requests(&halo->receives);
    if (hits != messages || misses != 0) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "rank %d posted %" PRIu32 " receives in advance, but the probe saw %" PRIu64
                       " hits and %" PRIu64 " misses",
                       c->rank, messages, hits, misses);
    }
    if (has_exact_depth(c)) {
        uint64_t expected =
            messages + mb_permutation_count_inversions(halo->tag_order, messages, halo->scratch);
        if (hit->items != expected) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "this order must search %" PRIu64 " items, but the probe saw %" PRIu64,
                           expected, hit->items);
        }
    }
    return MB_OK;
}

mb_status_t mb_halo_verify(mb_case_t *c) {
    mb_halo_t *halo = c->state;
    for (uint32_t i = 0; i < halo->receives.count; i++) {
        MB_TRY(verify_message(c, &halo->receives, i));
        mb_note_progress();
    }
    /* How many messages carry a partitioned request is the library's choice. */
    bool has_known_counts = c->probe != MB_PROBE_OFF && halo->receives.partitioned == NULL;
    return has_known_counts ? verify_counts(c, halo) : MB_OK;
}
