/* The paper's equations, extended to boxes with unequal sides and sides of 1. */
#include "matchbench/stencil.h"

mb_status_t mb_stencil_init(mb_stencil_t *stencil, int points, const mb_shape_t *shape,
                            mb_error_t *error) {
    if (points != 5 && points != 7 && points != 9 && points != 27) {
        return MB_FAIL(error, MB_BAD_INPUT, "a stencil has 5, 7, 9 or 27 points, not %d", points);
    }
    *stencil = (mb_stencil_t){points, points == 5 || points == 9 ? 2 : 3, *shape};
    if (shape->dimensions > stencil->dimensions) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "the %d-point stencil is 2D, but the thread shape %s is 3D; give two sides, "
                       "or use the 7- or 27-point stencil",
                       points, mb_format_shape(shape).text);
    }
    for (int axis = 0; axis < 3; axis++) {
        if (axis >= shape->dimensions) {
            stencil->shape.sides[axis] = 1;
        } else if (shape->sides[axis] == 0 || shape->sides[axis] > MB_SHAPE_MAX_SIDE) {
            return MB_FAIL(error, MB_BAD_INPUT, "sides are from 1 to %u", MB_SHAPE_MAX_SIDE);
        }
    }
    return MB_OK;
}

mb_stencil_counts_t mb_stencil_count_face(const mb_stencil_t *stencil, int face_dimension) {
    bool has_diagonals = stencil->points != 2 * stencil->dimensions + 1;
    mb_stencil_counts_t counts = {0, 0, 0};
    /* Each set of axes gives the faces that run along those axes. */
    for (unsigned axes = 0; axes < (stencil->dimensions == 2 ? 4U : 8U); axes++) {
        if (__builtin_popcount(axes) != face_dimension) {
            continue;
        }
        uint64_t receivers = 1;
        uint64_t senders = 1;
        uint64_t own_points = 1; /* of a receiver's stencil that lie in its own process */
        for (int axis = 0; axis < stencil->dimensions; axis++) {
            uint64_t side = stencil->shape.sides[axis];
            bool along = (axes >> axis) & 1;
            uint64_t ends = side == 1 ? 1 : 2;
            uint64_t own_on_axis = along ? 3 : ends;
            receivers *= along ? side - ends : ends;
            senders *= along ? side : 2;
            own_points = has_diagonals ? own_points * own_on_axis : own_points + own_on_axis - 1;
        }
        uint64_t messages_each = (uint64_t)stencil->points - own_points;
        counts.messages += receivers * messages_each;
        counts.receiver_threads += messages_each > 0 ? receivers : 0;
        int axes_crossed = stencil->dimensions - face_dimension;
        if (axes_crossed == 1 || (axes_crossed > 1 && has_diagonals)) {
            counts.sender_threads += senders;
        }
    }
    return counts;
}

mb_stencil_counts_t mb_stencil_count(const mb_stencil_t *stencil) {
    mb_stencil_counts_t total = {0, 0, 0};
    for (int face = 0; face < MB_STENCIL_FACE_CLASSES; face++) {
        mb_stencil_counts_t counts = mb_stencil_count_face(stencil, face);
        total.messages += counts.messages;
        total.receiver_threads += counts.receiver_threads;
        total.sender_threads += counts.sender_threads;
    }
    return total;
}
