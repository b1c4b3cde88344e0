/* A replay of call traces counts what a plain walk would, and no damage to a trace can hurt it. */
#include "testing.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "calls/ranked_list.h"
#include "calls/replay.h"

enum { RANKS = 3, COMMS = 2, TAGS = 4, STEPS = 400, PROGRAMS = 30, MUTANTS = 3000 };

typedef struct {
    union {
        mb_calls_header_t header;
        char padding[MB_CALLS_FIRST];
    };
    mb_call_t calls[COMMS + STEPS];
} file_t;

/* One of rank 0's queues, as a single list over all communicators. */
typedef struct {
    mb_call_t entries[STEPS];
    size_t length;
} queue_t;

static file_t files[RANKS];
static queue_t queues[MB_QUEUE_COUNT];
static uint64_t walked[MB_STRUCTURES][MB_QUEUE_COUNT];
static mb_random_t generator;

static uint32_t draw(uint32_t bound) {
    return mb_random_below(&generator, bound);
}

/* Each rank's clock is ahead of rank 0's by its own amount. */
static uint64_t find_lead_ns(int rank) {
    return (uint64_t)rank * 1000000;
}

static void record(int rank, uint64_t time_ns, mb_call_t call) {
    call.time_ns = time_ns + find_lead_ns(rank);
    files[rank].calls[files[rank].header.count++] = call;
}

static void start_program(void) {
    memset(files, 0, sizeof files);
    memset(queues, 0, sizeof queues);
    memset(walked, 0, sizeof walked);
    for (int rank = 0; rank < RANKS; rank++) {
        files[rank].header = (mb_calls_header_t){.version = MB_CALLS_VERSION,
                                                 .state = MB_TRACE_COMPLETE,
                                                 .rank = (uint64_t)rank,
                                                 .ranks = RANKS,
                                                 .at_start.offset_ns = -find_lead_ns(rank)};
        memcpy(files[rank].header.magic, MB_CALLS_MAGIC, sizeof files[rank].header.magic);
        for (int comm = 0; comm < COMMS; comm++) {
            record(rank, 0,
                   (mb_call_t){.kind = MB_CALL_NEW_COMMUNICATOR,
                               .comm = (uint16_t)comm,
                               .own_rank = rank,
                               .group = 2 * (uint64_t)comm + 2});
        }
    }
}

/* The searcher takes the first entry that matches, or else joins the other queue. */
static void walk(mb_queue_id_t id, mb_call_t searcher) {
    bool is_posted = id == MB_QUEUE_POSTED;
    queue_t *queue = &queues[id];
    for (size_t i = 0; i < queue->length; i++) {
        mb_call_t entry = queue->entries[i];
        walked[MB_GLOBAL_LIST][id]++;
        walked[MB_PER_COMMUNICATOR_LIST][id] += entry.comm == searcher.comm;
        if (entry.comm == searcher.comm &&
            (is_posted ? mb_match_accepts(entry.envelope, searcher.envelope)
                       : mb_match_accepts(searcher.envelope, entry.envelope))) {
            walked[MB_INDEXED][id]++;
            memmove(&queue->entries[i], &queue->entries[i + 1],
                    (--queue->length - i) * sizeof entry);
            return;
        }
    }
    queue = &queues[is_posted ? MB_QUEUE_UNEXPECTED : MB_QUEUE_POSTED];
    queue->entries[queue->length++] = searcher;
}

static void make_program(void) {
    start_program();
    for (uint64_t time_ns = 1; time_ns <= STEPS; time_ns++) {
        int32_t source = 1 + (int32_t)draw(RANKS - 1), tag = (int32_t)draw(TAGS);
        mb_call_t call = {.comm = (uint16_t)draw(COMMS), .envelope = {source, tag}};
        if (draw(2)) {
            walk(MB_QUEUE_POSTED, call);
            call.kind = MB_CALL_SEND;
            call.envelope.source = 0;
            record(source, time_ns, call);
        } else {
            call.kind = MB_CALL_RECEIVE;
            call.envelope.source = draw(8) ? source : MB_MATCH_ANY;
            call.envelope.tag = draw(8) ? tag : MB_MATCH_ANY;
            walk(MB_QUEUE_UNEXPECTED, call);
            record(0, time_ns, call);
        }
    }
}

static mb_status_t replay(mb_structure_t structure, mb_change_t change, uint64_t *entries) {
    static const mb_costs_t costs[MB_QUEUE_COUNT];
    char names[RANKS][32];
    const char *paths[RANKS];
    int descriptors[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        descriptors[rank] = memfd_create("calls", 0);
        assert_int_equal(write(descriptors[rank], &files[rank], sizeof *files), sizeof *files);
        snprintf(names[rank], sizeof *names, "/proc/self/fd/%d", descriptors[rank]);
        paths[rank] = names[rank];
    }
    mb_model_t model = {{{structure, TAGS - 1, true}, {structure, TAGS - 1, true}}, change};
    mb_merge_t merge;
    mb_tally_t tally;
    mb_error_t error;
    mb_tally_start(&tally, costs, RANKS);
    mb_status_t status = mb_merge_start(&merge, paths, RANKS, &error);
    if (status == MB_OK) {
        status = mb_calls_replay(&merge, &model, &tally, &error);
    }
    memcpy(entries, tally.ranks[0].entries, sizeof tally.ranks[0].entries);
    mb_merge_release(&merge);
    mb_tally_release(&tally);
    for (int rank = 0; rank < RANKS; rank++) {
        close(descriptors[rank]);
    }
    return status;
}

TEST(a_replay_counts_what_a_walk_examines) {
    static const mb_structure_t structures[] = {MB_GLOBAL_LIST, MB_PER_COMMUNICATOR_LIST,
                                                MB_INDEXED};
    for (int program = 0; program < PROGRAMS; program++) {
        make_program();
        for (size_t i = 0; i < COUNT_OF(structures); i++) {
            uint64_t entries[MB_QUEUE_COUNT];
            assert_int_equal(replay(structures[i], MB_UNCHANGED, entries), MB_OK);
            assert_memory_equal(entries, walked[structures[i]], sizeof entries);
        }
    }
}

TEST(clocks_that_are_not_aligned_give_another_count) {
    uint64_t entries[MB_QUEUE_COUNT];
    make_program();
    files[1].header.at_start.offset_ns = 0;
    assert_int_equal(replay(MB_GLOBAL_LIST, MB_UNCHANGED, entries), MB_OK);
    assert_memory_not_equal(entries, walked[MB_GLOBAL_LIST], sizeof entries);
}

TEST(mutants_are_refused_or_replayed_safely) {
    int refused = 0;
    for (int round = 0; round < MUTANTS; round++) {
        make_program();
        for (uint32_t left = 1 + draw(8); left > 0; left--) {
            file_t *file = &files[draw(RANKS)];
            mb_call_t *call = &file->calls[draw(COMMS + STEPS / 4)];
            if (draw(2)) {
                call->kind = (uint8_t)draw(MB_CALL_KINDS);
                call->flags = (uint8_t)draw(64);
            } else if (draw(8)) {
                ((uint8_t *)call)[draw(sizeof *call)] ^= (uint8_t)(1U << draw(8));
            } else {
                file->padding[draw(sizeof file->header)] = (char)draw(256);
            }
        }
        uint64_t entries[MB_QUEUE_COUNT];
        mb_status_t status = replay(draw(MB_STRUCTURES), draw(MB_CHANGES), entries);
        assert_true(status == MB_OK || status == MB_BAD_INPUT);
        refused += status != MB_OK;
    }
    assert_in_range(refused, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

TEST(a_ranked_list_knows_each_items_place) {
    static uint64_t items[20 * STEPS];
    const uint64_t *order[COUNT_OF(items)];
    size_t length = 0;
    mb_ranked_list_t list = {0};
    for (uint64_t step = 0; step < COUNT_OF(items); step++) {
        bool is_growing = step / STEPS % 2 == 0;
        if (length == 0 || draw(4) < (is_growing ? 3 : 1)) {
            items[step] = step;
            order[length++] = &items[step];
            mb_ranked_append(&list, step, &items[step]);
            continue;
        }
        size_t place = draw((uint32_t)length);
        assert_ptr_equal(mb_ranked_find(&list, place), order[place]);
        assert_int_equal(mb_ranked_count_before(&list, *order[place]), place);
        mb_ranked_remove(&list, *order[place]);
        memmove((void *)&order[place], (void *)&order[place + 1],
                (--length - place) * sizeof *order);
    }
    assert_true(list.capacity < 4 * STEPS);
    mb_ranked_release(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_counts_what_a_walk_examines),
        cmocka_unit_test(clocks_that_are_not_aligned_give_another_count),
        cmocka_unit_test(mutants_are_refused_or_replayed_safely),
        cmocka_unit_test(a_ranked_list_knows_each_items_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
