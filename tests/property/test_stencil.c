/* The closed forms and the plan, against a count of every thread and every neighbour. */
#include "testing.h"

#include <stdlib.h>
#include <string.h>

#include "matchbench/statistics.h"
#include "matchbench/stencil.h"

enum { MAX_SIDE = 9, PADDED = MAX_SIDE + 2, MAX_MESSAGES = 27 * MAX_SIDE * MAX_SIDE * MAX_SIDE };

typedef struct {
    mb_stencil_counts_t faces[MB_STENCIL_FACE_CLASSES];
    int receiver_at[PADDED][PADDED][PADDED]; /* 1 + its number */
    bool sender_at[PADDED][PADDED][PADDED];
    struct {
        int receiver;
        int sender[3];
    } messages[MAX_MESSAGES];
    size_t message_count;
    int receiver_count;
} census_t;

static census_t census;

static int count_axes_outside(const mb_stencil_t *stencil, const int at[3]) {
    int outside = 0;
    for (int axis = 0; axis < 3; axis++) {
        outside += at[axis] < 0 || at[axis] >= (int)stencil->shape.sides[axis];
    }
    return outside;
}

static void visit_thread(const mb_stencil_t *stencil, int x, int y, int z) {
    const uint32_t *sides = stencil->shape.sides;
    int face = (x > 0 && x + 1 < (int)sides[0]) + (y > 0 && y + 1 < (int)sides[1]) +
               (z > 0 && z + 1 < (int)sides[2]);
    size_t before = census.message_count;
    for (int i = 0; i < 27; i++) {
        int dx = i / 9 - 1, dy = i / 3 % 3 - 1, dz = i % 3 - 1;
        int at[3] = {x + dx, y + dy, z + dz};
        int outside = count_axes_outside(stencil, at);
        bool is_star = stencil->points == 5 || stencil->points == 7;
        if (outside == 0 || (dz != 0 && stencil->dimensions == 2) ||
            (is_star && abs(dx) + abs(dy) + abs(dz) > 1)) {
            continue;
        }
        bool *seen = &census.sender_at[at[0] + 1][at[1] + 1][at[2] + 1];
        census.faces[stencil->dimensions - outside].sender_threads += !*seen;
        *seen = true;
        census.faces[face].messages++;
        census.messages[census.message_count].receiver = census.receiver_count;
        memcpy(census.messages[census.message_count++].sender, at, sizeof at);
    }
    if (census.message_count > before) {
        census.faces[face].receiver_threads++;
        census.receiver_at[x][y][z] = ++census.receiver_count;
    }
}

static void check_plan(const mb_stencil_t *stencil) {
    mb_stencil_plan_t plan;
    mb_error_t error;
    assert_int_equal(mb_stencil_plan(stencil, &plan, &error), MB_OK);
    assert_int_equal(plan.counts.messages, census.message_count);
    static const int *position_of_sender[PADDED * PADDED * PADDED];
    memset(position_of_sender, 0, sizeof position_of_sender);
    uint64_t distinct_senders = 0;
    for (size_t tag = 0; tag < census.message_count; tag++) {
        const mb_stencil_message_t *message = &plan.messages[tag];
        const int *at = census.messages[tag].sender;
        assert_int_equal(message->receiver, census.messages[tag].receiver);
        assert_true(message->sender < plan.counts.sender_threads);
        if (position_of_sender[message->sender] == NULL) {
            position_of_sender[message->sender] = at;
            distinct_senders++;
        }
        assert_memory_equal(position_of_sender[message->sender], at, 3 * sizeof(int));
        int own[3];
        for (int axis = 0; axis < 3; axis++) {
            own[axis] = at[axis] - message->neighbour[axis] * (int)stencil->shape.sides[axis];
        }
        assert_int_equal(count_axes_outside(stencil, own), 0);
        assert_int_equal(message->sender_in_own_process + 1,
                         census.receiver_at[own[0]][own[1]][own[2]]);
    }
    assert_int_equal(distinct_senders, plan.counts.sender_threads);
    mb_stencil_release_plan(&plan);
}

TEST(counts_and_plans_agree_with_brute_force) {
    static const int points[] = {5, 9, 7, 27};
    mb_random_t random = mb_random_start(2020, 0);
    for (int round = 0; round < 600; round++) {
        mb_shape_t shape = {round % 4 < 2 || round % 12 < 4 ? 2 : 3, {1, 1, 1}};
        for (int axis = 0; axis < shape.dimensions; axis++) {
            shape.sides[axis] = 1 + mb_random_below(&random, round < 300 ? 3 : MAX_SIDE);
        }
        mb_stencil_t stencil;
        mb_error_t error;
        assert_int_equal(mb_stencil_init(&stencil, points[round % 4], &shape, &error), MB_OK);
        memset(&census, 0, sizeof census);
        int ny = (int)shape.sides[1], nz = (int)shape.sides[2];
        for (int i = 0; i < (int)shape.sides[0] * ny * nz; i++) {
            visit_thread(&stencil, i / nz / ny, i / nz % ny, i % nz);
        }
        for (int face = 0; face < MB_STENCIL_FACE_CLASSES; face++) {
            mb_stencil_counts_t counts = mb_stencil_count_face(&stencil, face);
            assert_memory_equal(&counts, &census.faces[face], sizeof counts);
        }
        check_plan(&stencil);
    }
}

TEST(the_largest_shape_is_counted_but_not_planned) {
    const uint64_t side = MB_SHAPE_MAX_SIDE;
    mb_shape_t shape = {3, {MB_SHAPE_MAX_SIDE, MB_SHAPE_MAX_SIDE, MB_SHAPE_MAX_SIDE}};
    mb_stencil_t stencil;
    mb_stencil_plan_t plan;
    mb_error_t error;
    assert_int_equal(mb_stencil_init(&stencil, 7, &shape, &error), MB_OK);
    assert_int_equal(mb_stencil_count(&stencil).messages, 6 * side * side);
    assert_int_equal(mb_stencil_plan(&stencil, &plan, &error), MB_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_and_plans_agree_with_brute_force),
        cmocka_unit_test(the_largest_shape_is_counted_but_not_planned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
