/* The tags of the timed messages. With several senders each iteration has its own, as in OSU. */
#include "common/osu.h"
#include "matchbench/ucx_tags.h"

/* Pml ucx ends here, and more would add nothing. */
enum { LARGEST_TAG = (1 << 23) - 1 };

static int find_tag_bound(void) {
    int *bound = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
    return *bound < LARGEST_TAG ? *bound : LARGEST_TAG;
}

mb_osu_tags_t mb_osu_choose_tags(const mb_osu_config_t *config) {
    const int bound = find_tag_bound();
    const mb_osu_tags_t one_for_all = {MB_OSU_TAG, 0, 1, bound};
    if (config->threads.sides[0] == 1) {
        return one_for_all;
    }
    /*
     * The fillers keep the lower half of the tags. Behind fillers, all timed tags share the UCX
     * bucket of MB_OSU_TAG, so that each meets the same colliders.
     */
    const int below = bound / 2 / MB_UCX_HASH_MODULUS * MB_UCX_HASH_MODULUS;
    const int stride = config->depth > 0 ? MB_UCX_HASH_MODULUS : 1;
    /* A tag comes round again only between the same two threads, which cannot then deadlock. */
    const uint64_t period = (uint64_t)config->threads.sides[0] * config->threads.sides[1];
    const uint64_t count = (uint64_t)((bound - below) / stride) / period * period;
    return count == 0 ? one_for_all : (mb_osu_tags_t){below + MB_OSU_TAG, stride, count, below};
}
