/* Who sends which tag to whom. Time and memory grow with the box's surface, not its volume. */
#include "matchbench/stencil.h"

#include <inttypes.h>
#include <stdlib.h>

enum { AXIS_BITS = 21, OFFSETS = 27 };

/* A position from -1 to side on each axis, packed so that cells sort by x, then y, then z. */
typedef uint64_t cell_t;

typedef struct {
    const mb_stencil_t *stencil;
    mb_stencil_message_t *messages;
    cell_t *receivers;   /* ascending */
    cell_t *sender_of;   /* for each message */
    cell_t *own_cell_of; /* for each message: the sender's position in its own process */
    uint32_t message_count;
    uint32_t receiver_count;
} builder_t;

static cell_t pack(const int position[3]) {
    cell_t cell = 0;
    for (int axis = 0; axis < 3; axis++) {
        cell = cell << AXIS_BITS | (cell_t)(position[axis] + 1);
    }
    return cell;
}

static int compare_cells(const void *left, const void *right) {
    cell_t a = *(const cell_t *)left;
    cell_t b = *(const cell_t *)right;
    return (a > b) - (a < b);
}

static uint32_t find_cell(const cell_t *sorted, size_t count, cell_t cell) {
    const cell_t *found = bsearch(&cell, sorted, count, sizeof cell, compare_cells);
    return (uint32_t)(found - sorted);
}

static bool is_in_stencil(const mb_stencil_t *stencil, const int offset[3]) {
    int steps = abs(offset[0]) + abs(offset[1]) + abs(offset[2]);
    return (stencil->dimensions == 3 || offset[2] == 0) &&
           (steps == 1 || stencil->points == 9 || stencil->points == 27);
}

static void add_receiver(builder_t *builder, const int position[3]) {
    for (int i = 0; i < OFFSETS; i++) {
        int offset[3] = {i / 9 - 1, i / 3 % 3 - 1, i % 3 - 1};
        int sender[3], own[3];
        mb_stencil_message_t message = {.receiver = builder->receiver_count};
        bool is_outside = false;
        for (int axis = 0; axis < 3; axis++) {
            int side = (int)builder->stencil->shape.sides[axis];
            sender[axis] = position[axis] + offset[axis];
            int direction = (sender[axis] >= side) - (sender[axis] < 0);
            own[axis] = sender[axis] - direction * side;
            message.neighbour[axis] = (int8_t)direction;
            is_outside |= direction != 0;
        }
        if (is_outside && is_in_stencil(builder->stencil, offset)) {
            builder->sender_of[builder->message_count] = pack(sender);
            builder->own_cell_of[builder->message_count] = pack(own);
            builder->messages[builder->message_count++] = message;
        }
    }
    builder->receivers[builder->receiver_count++] = pack(position);
}

/* Skips the inside of a row that is not itself on the surface. */
static int next_on_surface(int position, int side, bool row_is_on_surface) {
    return row_is_on_surface || position + 1 >= side ? position + 1 : side - 1;
}

static void add_surface(builder_t *builder) {
    const uint32_t *sides = builder->stencil->shape.sides;
    int nx = (int)sides[0], ny = (int)sides[1], nz = (int)sides[2];
    bool is_3d = builder->stencil->dimensions == 3;
    for (int x = 0; x < nx; x++) {
        bool x_end = x == 0 || x == nx - 1;
        for (int y = 0; y < ny; y = next_on_surface(y, ny, x_end || is_3d)) {
            bool y_end = y == 0 || y == ny - 1;
            for (int z = 0; z < nz; z = next_on_surface(z, nz, x_end || y_end)) {
                add_receiver(builder, (int[3]){x, y, z});
            }
        }
    }
}

static void number_senders(builder_t *builder, cell_t *senders) {
    for (uint32_t i = 0; i < builder->message_count; i++) {
        senders[i] = builder->sender_of[i];
    }
    qsort(senders, builder->message_count, sizeof *senders, compare_cells);
    size_t distinct = 0;
    for (uint32_t i = 0; i < builder->message_count; i++) {
        if (distinct == 0 || senders[i] != senders[distinct - 1]) {
            senders[distinct++] = senders[i];
        }
    }
    for (uint32_t i = 0; i < builder->message_count; i++) {
        builder->messages[i].sender = find_cell(senders, distinct, builder->sender_of[i]);
        builder->messages[i].sender_in_own_process =
            find_cell(builder->receivers, builder->receiver_count, builder->own_cell_of[i]);
    }
}

mb_status_t mb_stencil_plan(const mb_stencil_t *stencil, mb_stencil_plan_t *plan,
                            mb_error_t *error) {
    plan->counts = mb_stencil_count(stencil);
    size_t count = plan->counts.messages;
    bool fits = plan->counts.messages <= INT32_MAX;
    plan->messages = fits ? calloc(count, sizeof *plan->messages) : NULL;
    cell_t *cells = fits ? calloc(4 * count, sizeof *cells) : NULL;
    if (plan->messages == NULL || cells == NULL) {
        free(cells);
        mb_stencil_release_plan(plan);
        return MB_FAIL(error, MB_UNSUPPORTED, "a plan of %" PRIu64 " messages is too large to hold",
                       plan->counts.messages);
    }
    builder_t builder = {stencil, plan->messages, cells, cells + count, cells + 2 * count, 0, 0};
    add_surface(&builder);
    number_senders(&builder, cells + 3 * count);
    free(cells);
    return MB_OK;
}

void mb_stencil_release_plan(mb_stencil_plan_t *plan) {
    free(plan->messages);
    plan->messages = NULL;
}
