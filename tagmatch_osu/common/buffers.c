/* Message buffers and their contents, and the memory that empties the caches. */
#include <stdlib.h>
#include <string.h>

#include "common/osu.h"
#include "matchbench/payload.h"
#include "osu/pages.h"

enum { WORDS_IN_LINE = 8 };

/* Twice their size, because caches do not evict strictly by age. */
static size_t count_eviction_words(const mb_case_t *c) {
    return 2 * c->cache_bytes / sizeof(uint64_t);
}

mb_status_t mb_osu_allocate_buffers(mb_case_t *c, mb_osu_t *osu) {
    const mb_osu_config_t *config = osu->config;
    if (config->cold_cache && c->cache_bytes == 0) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "--cold-cache: hwloc reports no cache sizes");
    }
    osu->outgoing = mb_osu_allocate_pages(osu->slots * osu->stride);
    osu->incoming = mb_osu_allocate_pages(osu->slots * osu->stride);
    osu->requests = calloc(config->window + 1, sizeof(MPI_Request));
    osu->step_seconds = calloc(config->tail ? config->iterations : 1, sizeof(double));
    osu->eviction = calloc(config->cold_cache ? count_eviction_words(c) + 1 : 1, sizeof(uint64_t));
    if (!osu->outgoing || !osu->incoming || !osu->requests || !osu->step_seconds ||
        !osu->eviction) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "rank %d cannot allocate its buffers", c->rank);
    }
    /*
     * Both, as in OSU, though a bandwidth test uses only one on each rank. With the other one's
     * pages never touched, copies between processes were 5% slower from 16 KiB up.
     */
    memset(osu->outgoing, 1, osu->slots * osu->stride);
    memset(osu->incoming, 1, osu->slots * osu->stride);
    if (config->cold_cache) {
        json_object_set_new(
            c->observed, "eviction_bytes",
            json_integer((json_int_t)count_eviction_words(c) * (json_int_t)sizeof(uint64_t)));
    }
    return MB_OK;
}

void mb_osu_free_buffers(mb_osu_t *osu) {
    free(osu->outgoing);
    free(osu->incoming);
    free(osu->requests);
    free(osu->step_seconds);
    free(osu->eviction);
}

void mb_osu_empty_caches(const mb_case_t *c, mb_osu_t *osu) {
    for (size_t word = 0, words = count_eviction_words(c); word < words; word += WORDS_IN_LINE) {
        osu->eviction[word]++;
    }
}

/* A window must arrive in order. Threads may take each other's messages, so theirs are alike. */
static uint64_t find_key(const mb_osu_t *osu, int source, size_t slot) {
    return mb_payload_key(osu->fillings, source, osu->config->window > 0 ? (int)slot : 0);
}

void mb_osu_fill_buffers(const mb_case_t *c, mb_osu_t *osu) {
    bool both_ways = osu->config->window == 0;
    osu->fillings++;
    for (size_t slot = 0; slot < osu->slots; slot++) {
        if (both_ways || osu->sends) {
            mb_payload_fill(mb_osu_slot(osu, osu->outgoing, slot), osu->config->size,
                            find_key(osu, c->rank, slot));
        }
        if (both_ways || !osu->sends) {
            mb_payload_poison(mb_osu_slot(osu, osu->incoming, slot), osu->config->size,
                              find_key(osu, osu->peer, slot));
        }
    }
}

void mb_osu_check_buffers(mb_case_t *c, mb_osu_t *osu, uint64_t iterations) {
    const mb_osu_config_t *config = osu->config;
    uint64_t received = config->window == 0 ? iterations : osu->sends ? 0 : config->window;
    for (size_t slot = 0; osu->data_status == MB_OK && slot < osu->slots && slot < received;
         slot++) {
        size_t damage = mb_payload_find_damage(mb_osu_slot(osu, osu->incoming, slot), config->size,
                                               find_key(osu, osu->peer, slot));
        if (damage < config->size) {
            osu->data_status =
                MB_FAIL(&c->error, MB_FAILED, "rank %d got wrong data from rank %d at byte %zu",
                        c->rank, osu->peer, damage);
        }
    }
}
