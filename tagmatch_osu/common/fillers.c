/* The queue that the timed messages have to pass: filler receives, and one wildcard. */
#include <stdlib.h>

#include "common/osu.h"
#include "matchbench/ucx_tags.h"

/* Fillers use the tags above these. */
enum { WILDCARD_TAG = MB_OSU_TAG + 1 };

/*
 * The context lies in the half of the packed tag that the MPI tag does not touch. It moves all of
 * one source's tags to other buckets together, so any context tells whether two collide.
 */
static bool collides(int tag, int source) {
    return mb_ucx_find_bucket(mb_ucx_pack_tag(tag, source, 0)) ==
           mb_ucx_find_bucket(mb_ucx_pack_tag(MB_OSU_TAG, source, 0));
}

/* Starts again at the bottom when the tags run out, so only memory limits the depth. */
static int next_tag(int tag, int bound, int source, bool colliding) {
    do {
        tag = tag >= bound ? WILDCARD_TAG + 1 : tag + 1;
    } while (collides(tag, source) != colliding);
    return tag;
}

/* Neither kind can take a timed message: one names this rank, and the other an unused tag. */
static void post_wildcard(const mb_case_t *c, mb_osu_t *osu) {
    bool any_tag = osu->config->wildcard_kind == MB_ANY_TAG;
    MPI_Irecv(NULL, 0, MPI_CHAR, any_tag ? c->rank : MPI_ANY_SOURCE,
              any_tag ? MPI_ANY_TAG : WILDCARD_TAG, osu->comm, &osu->fillers.wildcard);
}

static bool match_wildcard(const mb_case_t *c, mb_osu_t *osu) {
    int matched_early;
    MPI_Status status;
    MPI_Test(&osu->fillers.wildcard, &matched_early, &status);
    if (!matched_early) {
        MPI_Send(NULL, 0, MPI_CHAR, c->rank, WILDCARD_TAG, osu->comm);
        MPI_Wait(&osu->fillers.wildcard, &status);
    }
    return !matched_early;
}

mb_status_t mb_fillers_post(mb_case_t *c, mb_osu_t *osu) {
    const mb_osu_config_t *config = osu->config;
    mb_fillers_t *fillers = &osu->fillers;
    fillers->requests = calloc(config->depth + 1, sizeof(MPI_Request));
    fillers->buffers = calloc(config->depth + 1, config->filler_size + 1);
    if (fillers->requests == NULL || fillers->buffers == NULL) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "rank %d cannot allocate its fillers", c->rank);
    }
    if (config->wildcard != MB_WILDCARD_NONE) {
        post_wildcard(c, osu);
    }
    if (config->wildcard == MB_WILDCARD_TRANSIENT) {
        match_wildcard(c, osu);
    }

    int bound = osu->tags.last_for_fillers;
    int latest[2] = {WILDCARD_TAG, WILDCARD_TAG}; /* tag that did not collide, and that did */
    uint64_t owed = 0;                            /* colliders, times the depth */
    for (; fillers->posted < config->depth; fillers->posted++) {
        /* Spread evenly and not drawn at random, so that their number is exact. */
        owed += config->colliders;
        bool colliding = owed >= config->depth;
        owed -= colliding ? config->depth : 0;
        latest[colliding] = next_tag(latest[colliding], bound, osu->peer, colliding);
        MPI_Irecv(fillers->buffers + fillers->posted * config->filler_size,
                  (int)config->filler_size, MPI_BYTE,
                  config->any_source ? MPI_ANY_SOURCE : osu->peer, latest[colliding], osu->comm,
                  &fillers->requests[fillers->posted]);
        mb_note_progress();
    }
    return MB_OK;
}

bool mb_fillers_withdraw(const mb_case_t *c, mb_osu_t *osu) {
    mb_fillers_t *fillers = &osu->fillers;
    bool untouched = fillers->wildcard == MPI_REQUEST_NULL || match_wildcard(c, osu);
    for (uint64_t i = 0; i < fillers->posted; i++) {
        MPI_Status status;
        int cancelled;
        MPI_Cancel(&fillers->requests[i]);
        MPI_Wait(&fillers->requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        untouched = untouched && cancelled;
        mb_note_progress();
    }
    free(fillers->requests);
    free(fillers->buffers);
    *fillers = (mb_fillers_t){.wildcard = MPI_REQUEST_NULL};
    return untouched;
}
