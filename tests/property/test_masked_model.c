/* Drives the engine for masked tags and a naive reference with the same random operations. */
#include "testing.h"

#include <string.h>

#include "match/masked.h"
#include "matchbench/statistics.h"

enum { CAPACITY = 400, STEPS = 5000, SEEDS = 36, BURST = 100000 };

typedef struct {
    uint64_t tag, mask;
    void *item;
} slot_t;

typedef struct {
    mb_matcher_t *matcher;
    slot_t slots[MB_QUEUE_COUNT][CAPACITY];
    size_t counts[MB_QUEUE_COUNT];
    uint64_t masks[2 * MB_MOST_MASKS], varying_bits, sequence;
    size_t mask_count, refusals, visited;
    mb_random_t random;
} model_t;

static uint64_t draw_tag(model_t *model) {
    return mb_random_next(&model->random) & model->varying_bits;
}

static uint64_t draw_mask(model_t *model) {
    return model->masks[mb_random_below(&model->random, (uint32_t)model->mask_count)];
}

/* A message has the full mask, so one rule serves both queues. */
static size_t naive_find(const model_t *model, mb_queue_id_t id, uint64_t tag, uint64_t mask) {
    size_t at = 0;
    const slot_t *slots = model->slots[id];
    while (at < model->counts[id] &&
           (slots[at].tag & slots[at].mask & mask) != (tag & slots[at].mask & mask)) {
        at++;
    }
    return at;
}

static void naive_remove(model_t *model, mb_queue_id_t id, size_t at) {
    slot_t *slots = model->slots[id];
    memmove(&slots[at], &slots[at + 1], (--model->counts[id] - at) * sizeof *slots);
}

static void add(model_t *model, mb_queue_id_t id) {
    static char items[STEPS];
    if (model->counts[id] == CAPACITY) {
        return;
    }
    slot_t slot = {draw_tag(model), id == MB_QUEUE_POSTED ? draw_mask(model) : UINT64_MAX,
                   &items[model->sequence++]};
    if (id == MB_QUEUE_UNEXPECTED) {
        assert_true(mb_masked_add_message(model->matcher, slot.tag, slot.item));
    } else if (!mb_masked_add_receive(model->matcher, slot.tag, slot.mask, model->sequence,
                                      slot.item)) {
        model->refusals++;
        return;
    }
    model->slots[id][model->counts[id]++] = slot;
}

static void take_receive(model_t *model) {
    uint32_t depth;
    uint64_t tag = draw_tag(model);
    size_t at = naive_find(model, MB_QUEUE_POSTED, tag, UINT64_MAX);
    bool is_there = at < model->counts[MB_QUEUE_POSTED];
    assert_ptr_equal(mb_masked_take_receive(model->matcher, tag, &depth),
                     is_there ? model->slots[MB_QUEUE_POSTED][at].item : NULL);
    if (is_there) {
        naive_remove(model, MB_QUEUE_POSTED, at);
    }
}

static void cancel_receive(model_t *model) {
    if (model->counts[MB_QUEUE_POSTED] > 0) {
        size_t at = mb_random_below(&model->random, (uint32_t)model->counts[MB_QUEUE_POSTED]);
        slot_t slot = model->slots[MB_QUEUE_POSTED][at];
        assert_true(mb_masked_cancel_receive(model->matcher, slot.tag, slot.mask, slot.item));
        assert_false(mb_masked_cancel_receive(model->matcher, slot.tag, slot.mask, slot.item));
        naive_remove(model, MB_QUEUE_POSTED, at);
    }
}

static void find_message(model_t *model, bool removes) {
    uint32_t depth;
    uint64_t tag = draw_tag(model), mask = draw_mask(model);
    size_t at = naive_find(model, MB_QUEUE_UNEXPECTED, tag, mask);
    bool is_there = at < model->counts[MB_QUEUE_UNEXPECTED];
    mb_match_entry_t *found = mb_masked_find_message(model->matcher, tag, mask, &depth);
    assert_ptr_equal(found == NULL ? NULL : found->item,
                     is_there ? model->slots[MB_QUEUE_UNEXPECTED][at].item : NULL);
    if (found != NULL && removes) {
        mb_masked_remove_message(model->matcher, found);
        naive_remove(model, MB_QUEUE_UNEXPECTED, at);
    }
}

static void check_visited_receive(mb_match_entry_t *entry, void *context) {
    model_t *model = context;
    assert_ptr_equal(entry->item, model->slots[MB_QUEUE_POSTED][model->visited++].item);
}

/* The queues fill and drain in turn, so that both long and empty ones are searched. */
static void take_step(model_t *model, int step) {
    uint64_t draw = mb_random_below(&model->random, 100), adding = step / 700 % 2 == 0 ? 70 : 15;
    if (draw < adding) {
        add(model, draw % 2 == 0 ? MB_QUEUE_POSTED : MB_QUEUE_UNEXPECTED);
    } else if (draw % 2 == 0) {
        find_message(model, draw % 8 != 0);
    } else if (draw % 8 == 1) {
        cancel_receive(model);
    } else {
        take_receive(model);
    }
}

static void agrees_with_the_reference(void **unused) {
    (void)unused;
    static model_t model;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        model = (model_t){mb_masked_create(), .mask_count = 1 + seed % 12, .random = {seed}};
        for (uint64_t bit = 0; bit < 3 + seed % 9; bit++) {
            model.varying_bits |= UINT64_C(1) << (63 - (bit * 29 + seed) % 64);
        }
        for (size_t i = 0; i < model.mask_count; i++) {
            uint64_t some = mb_random_next(&model.random);
            model.masks[i] = i == 0 ? UINT64_MAX : some | mb_random_next(&model.random);
        }
        for (int step = 0; step < STEPS; step++) {
            take_step(&model, step);
        }
        assert_int_equal(model.refusals > 0, model.mask_count > MB_MOST_MASKS);
        mb_masked_foreach(model.matcher, MB_QUEUE_POSTED, check_visited_receive, &model);
        assert_int_equal(model.visited, model.counts[MB_QUEUE_POSTED]);
        mb_masked_destroy(model.matcher);
    }
}

static void searches_a_long_queue_in_constant_time(void **unused) {
    (void)unused;
    const uint64_t mask = ~UINT64_C(0xfffff00000);
    mb_matcher_t *matcher = mb_masked_create();
    uint64_t examined = 0;
    for (uint64_t i = 0; i < BURST; i++) {
        assert_true(mb_masked_add_receive(matcher, i * 1021 << 40, mask, i, matcher));
        assert_true(mb_masked_add_message(matcher, i << 40 | i << 20, matcher));
    }
    for (uint64_t i = BURST; i-- > 0;) {
        uint32_t depths[2];
        assert_non_null(mb_masked_take_receive(matcher, i * 1021 << 40 | i << 20, &depths[0]));
        mb_masked_remove_message(matcher,
                                 mb_masked_find_message(matcher, i << 40, mask, &depths[1]));
        examined += depths[0] + depths[1];
    }
    assert_in_range(examined, 2 * BURST, 6 * BURST);
    assert_null(mb_masked_take_receive(matcher, 0, &(uint32_t){0}));
    mb_masked_destroy(matcher);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_reference),
        cmocka_unit_test(searches_a_long_queue_in_constant_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
