/* Work and memory for each entry, counted rather than timed. */
#include "testing.h"

#include <string.h>

#include "match/masked.h"
#include "matchbench/match.h"
#include "matchbench/statistics.h"

enum { MOST = 500000 };

static uint32_t order[MOST];
static const mb_match_config_t config = {MB_MATCH_DEFAULT_BINS};
static const char *const hashed[] = {"hash", "four", "auto"};

typedef struct {
    double depth;
    double bytes;       /* for each entry, at the most */
    size_t bytes_after; /* of the empty matcher */
} cost_t;

static cost_t drain_shuffled(const char *name, mb_queue_id_t id, uint32_t count, uint32_t stride,
                             int32_t source) {
    const mb_match_engine_t *engine = mb_match_find_engine(name);
    mb_matcher_t *matcher = engine->create(&config);
    mb_random_t random = mb_random_start(count, stride);
    mb_permutation_fill(order, count, MB_ORDER_SHUFFLE, &random);
    for (uint32_t i = 0; i < count; i++) {
        int32_t tag = (int32_t)(i * stride);
        assert_non_null(id == MB_QUEUE_POSTED
                            ? engine->prq_append(matcher, (mb_envelope_t){source, tag}, &order[i])
                            : engine->umq_append(matcher, (mb_envelope_t){3, tag}, &order[i]));
    }
    uint64_t total = 0;
    size_t most_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        int32_t tag = (int32_t)(order[i] * stride);
        uint32_t depth;
        if (id == MB_QUEUE_POSTED) {
            assert_ptr_equal(engine->prq_take(matcher, (mb_envelope_t){3, tag}, &depth),
                             &order[order[i]]);
        } else {
            mb_match_entry_t *entry =
                engine->umq_find(matcher, (mb_envelope_t){source, tag}, &depth);
            assert_ptr_equal(entry->item, &order[order[i]]);
            engine->umq_remove(matcher, entry);
        }
        total += depth;
        size_t bytes = mb_match_count_bytes(matcher);
        most_bytes = bytes > most_bytes ? bytes : most_bytes;
    }
    cost_t cost = {(double)total / count, (double)most_bytes / count,
                   mb_match_count_bytes(matcher)};
    engine->destroy(matcher);
    return cost;
}

TEST(cost_is_flat_from_a_thousand_to_half_a_million_entries) {
    for (size_t i = 0; i < COUNT_OF(hashed) * MB_QUEUE_COUNT; i++) {
        cost_t few = drain_shuffled(hashed[i / 2], (mb_queue_id_t)(i % 2), 1000, 1, 3);
        cost_t many = drain_shuffled(hashed[i / 2], (mb_queue_id_t)(i % 2), MOST, 1, 3);
        assert_true(few.depth < 3 && many.depth < 3);
        /* four keeps each message in four tables. */
        double most_bytes = strcmp(hashed[i / 2], "four") == 0 ? 320 : 256;
        assert_true(many.bytes < 1.1 * few.bytes && few.bytes < most_bytes);
        assert_true(many.bytes_after < 2 << 20);
    }
}

/* UCX destroys this index as soon as it is empty, so only its peak matters. */
static double find_masked_bytes(mb_queue_id_t id, uint32_t count) {
    mb_matcher_t *index = mb_masked_create();
    for (uint64_t tag = 0; tag < count; tag++) {
        assert_true(id == MB_QUEUE_POSTED
                        ? mb_masked_add_receive(index, tag, UINT64_MAX, tag, order)
                        : mb_masked_add_message(index, tag, order));
    }
    uint32_t depth; /* a miss files every message */
    assert_null(mb_masked_find_message(index, count, UINT64_MAX, &depth));
    double bytes = (double)mb_match_count_bytes(index) / count;
    mb_masked_destroy(index);
    return bytes;
}

TEST(memory_is_flat_inside_ucx_too) {
    for (mb_queue_id_t id = 0; id < MB_QUEUE_COUNT; id++) {
        double few = find_masked_bytes(id, 1000), many = find_masked_bytes(id, MOST);
        assert_true(many < 1.1 * few && few < 400);
    }
}

TEST(strides_do_not_degrade_the_tables) {
    for (size_t i = 0; i < COUNT_OF(hashed); i++) {
        for (uint32_t shift = 0; shift <= 18; shift++) {
            uint32_t stride = shift == 0 ? 1021 : 1U << shift;
            assert_true(drain_shuffled(hashed[i], MB_QUEUE_POSTED, 8000, stride, 3).depth < 3);
        }
    }
}

TEST(four_and_auto_stay_flat_with_wildcards) {
    for (mb_queue_id_t id = 0; id < MB_QUEUE_COUNT; id++) {
        assert_true(drain_shuffled("four", id, 20000, 1, MB_MATCH_ANY).depth < 3);
        assert_true(drain_shuffled("auto", id, 20000, 1, MB_MATCH_ANY).depth < 3);
    }
}

TEST(an_idle_matcher_is_small) {
    for (const mb_match_engine_t *const *engine = mb_match_engines; *engine != NULL; engine++) {
        mb_matcher_t *matcher = (*engine)->create(&config);
        uint32_t depth;
        assert_null((*engine)->prq_take(matcher, (mb_envelope_t){99999, 0}, &depth));
        assert_null((*engine)->umq_find(matcher, (mb_envelope_t){99999, 0}, &depth));
        assert_true(mb_match_count_bytes(matcher) < 400);
        (*engine)->destroy(matcher);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cost_is_flat_from_a_thousand_to_half_a_million_entries),
        cmocka_unit_test(memory_is_flat_inside_ucx_too),
        cmocka_unit_test(strides_do_not_degrade_the_tables),
        cmocka_unit_test(four_and_auto_stay_flat_with_wildcards),
        cmocka_unit_test(an_idle_matcher_is_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
