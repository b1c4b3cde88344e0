/* Drives every engine and a naive reference with the same random operations. */
#include "testing.h"

#include <string.h>

#include "matchbench/match.h"
#include "matchbench/statistics.h"

enum { CAPACITY = 600, STEPS = 6000, SEEDS = 48 };

typedef struct {
    mb_envelope_t envelope;
    void *item;
    mb_match_entry_t *entry;
} slot_t;

typedef struct {
    slot_t slots[CAPACITY];
    size_t count;
    size_t visited;
    bool visit_differs;
} naive_queue_t;

typedef struct {
    const mb_match_engine_t *engine;
    mb_matcher_t *matcher;
    naive_queue_t queues[MB_QUEUE_COUNT];
    mb_random_t random;
    uint32_t sources, tags, wildcard_percent;
    bool depth_is_position;
    size_t items_made;
} model_t;

/* The standard's rule, written again so that the reference shares no code with the engines. */
static bool naive_matches(mb_envelope_t receive, mb_envelope_t message) {
    if (receive.source != -1 && receive.source != message.source) {
        return false;
    }
    return receive.tag == -1 ? message.tag >= 0 : receive.tag == message.tag;
}

static size_t naive_find(const naive_queue_t *queue, mb_queue_id_t id, mb_envelope_t key) {
    size_t at = 0;
    while (at < queue->count &&
           !(id == MB_QUEUE_POSTED ? naive_matches(queue->slots[at].envelope, key)
                                   : naive_matches(key, queue->slots[at].envelope))) {
        at++;
    }
    return at;
}

static void naive_remove(naive_queue_t *queue, size_t at) {
    memmove(&queue->slots[at], &queue->slots[at + 1], (--queue->count - at) * sizeof(slot_t));
}

static bool chance(model_t *model, uint32_t percent) {
    return mb_random_below(&model->random, 100) < percent;
}

static mb_envelope_t draw_envelope(model_t *model, bool is_receive) {
    mb_envelope_t envelope = {(int32_t)mb_random_below(&model->random, model->sources),
                              (int32_t)mb_random_below(&model->random, model->tags)};
    envelope.tag = chance(model, 10) ? -10 - envelope.tag % 2 : envelope.tag;
    envelope.source = is_receive && chance(model, model->wildcard_percent) ? -1 : envelope.source;
    envelope.tag = is_receive && chance(model, model->wildcard_percent) ? -1 : envelope.tag;
    return envelope;
}

static void append(model_t *model, mb_queue_id_t id, mb_envelope_t envelope) {
    static char items[2 * STEPS];
    naive_queue_t *queue = &model->queues[id];
    if (queue->count < CAPACITY) {
        void *item = &items[model->items_made++];
        mb_match_entry_t *entry =
            (id == MB_QUEUE_POSTED ? model->engine->prq_append
                                   : model->engine->umq_append)(model->matcher, envelope, item);
        queue->slots[queue->count++] = (slot_t){envelope, item, entry};
    }
}

static bool is_depth_right(const model_t *model, uint32_t depth, size_t at, size_t count) {
    return model->depth_is_position ? depth == (at < count ? at + 1 : count)
                                    : at == count || depth >= 1;
}

static bool arrive(model_t *model) {
    naive_queue_t *posted = &model->queues[MB_QUEUE_POSTED];
    mb_envelope_t message = draw_envelope(model, false);
    size_t at = naive_find(posted, MB_QUEUE_POSTED, message);
    uint32_t depth = UINT32_MAX;
    void *taken = model->engine->prq_take(model->matcher, message, &depth);
    bool agrees = taken == (at < posted->count ? posted->slots[at].item : NULL) &&
                  is_depth_right(model, depth, at, posted->count);
    if (at < posted->count) {
        naive_remove(posted, at);
    } else {
        append(model, MB_QUEUE_UNEXPECTED, message);
    }
    return agrees;
}

static bool receive_or_probe(model_t *model, bool only_probes) {
    naive_queue_t *unexpected = &model->queues[MB_QUEUE_UNEXPECTED];
    mb_envelope_t receive = draw_envelope(model, true);
    size_t at = naive_find(unexpected, MB_QUEUE_UNEXPECTED, receive);
    uint32_t depth = UINT32_MAX;
    mb_match_entry_t *found = model->engine->umq_find(model->matcher, receive, &depth);
    if (found != (at < unexpected->count ? unexpected->slots[at].entry : NULL) ||
        !is_depth_right(model, depth, at, unexpected->count)) {
        return false;
    }
    if (!only_probes && found != NULL) {
        model->engine->umq_remove(model->matcher, found);
        naive_remove(unexpected, at);
    } else if (!only_probes) {
        append(model, MB_QUEUE_POSTED, receive);
    }
    return true;
}

/* A cancelled receive, or a message dropped by a revocation. */
static void withdraw(model_t *model, mb_queue_id_t id) {
    naive_queue_t *queue = &model->queues[id];
    if (queue->count > 0) {
        size_t at = mb_random_below(&model->random, (uint32_t)queue->count);
        (id == MB_QUEUE_POSTED ? model->engine->prq_cancel
                               : model->engine->umq_remove)(model->matcher, queue->slots[at].entry);
        naive_remove(queue, at);
    }
}

static void compare_entry(mb_match_entry_t *entry, void *context) {
    naive_queue_t *queue = context;
    queue->visit_differs |=
        queue->visited >= queue->count || queue->slots[queue->visited].item != entry->item;
    queue->visited++;
}

static bool has_same_contents(model_t *model, mb_queue_id_t id) {
    naive_queue_t *queue = &model->queues[id];
    queue->visited = 0;
    model->engine->foreach(model->matcher, id, compare_entry, queue);
    return !queue->visit_differs && queue->visited == queue->count;
}

static bool step(model_t *model, int number) {
    /* Tides of posts and of arrivals, so that each queue grows long and then drains. */
    uint32_t arrival_percent = (uint32_t[]){5, 95, 50, 95, 5, 50}[number / 500 % 6];
    mb_queue_id_t id = chance(model, 50) ? MB_QUEUE_POSTED : MB_QUEUE_UNEXPECTED;
    if (chance(model, number / 500 % 3 == 2 ? 60 : 4)) {
        withdraw(model, id);
        return true;
    }
    if (chance(model, 1)) {
        return has_same_contents(model, id);
    }
    return chance(model, arrival_percent) ? arrive(model)
                                          : receive_or_probe(model, chance(model, 15));
}

static bool agrees_with_reference(const mb_match_engine_t *engine, uint64_t seed) {
    static model_t model;
    mb_match_config_t config = {(uint32_t[]){1, 2, 7, 1021}[seed / 12 % 4]};
    model = (model_t){
        .engine = engine,
        .matcher = engine->create(&config),
        .random = mb_random_start(seed, 0),
        .sources = (uint32_t[]){1, 4}[seed % 2],
        .tags = (uint32_t[]){3, 200}[seed / 2 % 2],
        .wildcard_percent = (uint32_t[]){0, 3, 30}[seed / 4 % 3],
    };
    bool is_one_bin = strcmp(engine->name, "bins") == 0 && config.bins == 1;
    model.depth_is_position =
        strcmp(engine->name, "list") == 0 || (is_one_bin && model.wildcard_percent == 0);
    bool agrees = true;
    for (int number = 0; agrees && number < STEPS; number++) {
        agrees = step(&model, number);
    }
    engine->destroy(model.matcher);
    return agrees;
}

TEST(every_engine_agrees_with_the_reference) {
    for (const mb_match_engine_t *const *engine = mb_match_engines; *engine != NULL; engine++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            if (!agrees_with_reference(*engine, seed)) {
                fail_msg("%s differs with seed %d", (*engine)->name, (int)seed);
            }
        }
    }
}

typedef struct {
    mb_envelope_t message;
    mb_match_entry_t *exact;
} exact_search_t;

static void find_exact(mb_match_entry_t *entry, void *context) {
    exact_search_t *search = context;
    if (search->exact == NULL && memcmp(&entry->envelope, &search->message, 8) == 0) {
        search->exact = entry;
    }
}

/* The classic mistake of a hashed engine: an exact receive overtakes an older wildcard. */
static void *take_exact_first(mb_matcher_t *matcher, mb_envelope_t message, uint32_t *depth) {
    const mb_match_engine_t *list = mb_match_find_engine("list");
    exact_search_t search = {message, NULL};
    list->foreach(matcher, MB_QUEUE_POSTED, find_exact, &search);
    if (search.exact == NULL) {
        return list->prq_take(matcher, message, depth);
    }
    void *item = search.exact->item;
    list->prq_cancel(matcher, search.exact);
    *depth = 1;
    return item;
}

TEST(a_planted_ordering_bug_is_caught) {
    mb_match_engine_t faulty = *mb_match_find_engine("list");
    faulty.name = "faulty";
    faulty.prq_take = take_exact_first;
    assert_true(agrees_with_reference(&faulty, 0)); /* no wildcards, so nothing to overtake */
    for (uint64_t seed = 8; seed < 12; seed++) {
        assert_false(agrees_with_reference(&faulty, seed));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_agrees_with_the_reference),
        cmocka_unit_test(a_planted_ordering_bug_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
