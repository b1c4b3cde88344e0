/*
 * The messages that one process receives in a threaded halo exchange, after "Low-cost MPI
 * Multithreaded Message Matching Benchmarking" (Schonbein, Levy, Marts, Dosanjh and Grant).
 *
 * Threads form a box. Each gets one message from every stencil neighbour outside that box.
 * Everything here is thread-safe.
 */
#ifndef MATCHBENCH_STENCIL_H
#define MATCHBENCH_STENCIL_H

#include "matchbench/values.h"

/* Faces of dimension 0 to 3: corners, edges, planes and the inside. */
#define MB_STENCIL_FACE_CLASSES 4

typedef struct {
    int points;     /* 5, 7, 9 or 27 */
    int dimensions; /* of the stencil */
    mb_shape_t shape;
} mb_stencil_t;

typedef struct {
    uint64_t messages;
    uint64_t receiver_threads; /* those that get at least one message */
    uint64_t sender_threads;   /* of all neighbouring processes together */
} mb_stencil_counts_t;

typedef struct {
    uint32_t receiver; /* 0 to receiver_threads - 1 */
    uint32_t sender;   /* 0 to sender_threads - 1 */
    /* The sender's number in its own process, whose threads are numbered like the receivers. */
    uint32_t sender_in_own_process;
    int8_t neighbour[3]; /* where that process lies: -1, 0 or 1 on each axis */
} mb_stencil_message_t;

/* A message's position is its tag. Tags ascend with the receiver. */
typedef struct {
    mb_stencil_counts_t counts;
    mb_stencil_message_t *messages;
} mb_stencil_plan_t;

/* MB_BAD_INPUT for an unknown stencil, a side of 0, or a 3D shape with a 2D stencil. */
mb_status_t mb_stencil_init(mb_stencil_t *stencil, int points, const mb_shape_t *shape,
                            mb_error_t *error);

/*
 * In closed form. A receiver's class is the number of axes on which it has a thread of its own
 * process on both sides, and its messages count in that class. A sender's class is the dimension
 * of the corner, edge or plane across which it lies.
 */
mb_stencil_counts_t mb_stencil_count_face(const mb_stencil_t *stencil, int face_dimension);
mb_stencil_counts_t mb_stencil_count(const mb_stencil_t *stencil);

/* MB_UNSUPPORTED past INT32_MAX messages or without memory. Release the plan after MB_OK. */
mb_status_t mb_stencil_plan(const mb_stencil_t *stencil, mb_stencil_plan_t *plan,
                            mb_error_t *error);
void mb_stencil_release_plan(mb_stencil_plan_t *plan);

#endif
