/*
 * MPI's non-overtaking rule, as a naive list. It uses none of the matching engines, so that it can
 * judge them too. `messages` holds each sender's in the order of sending.
 */
#ifndef MB_POINT_TO_POINT_ORDERING_RULE_H
#define MB_POINT_TO_POINT_ORDERING_RULE_H

#include <mpi.h>
#include <stdbool.h>

enum { NO_MESSAGE = -1 };

/* Of a message, or of a receive, which may hold wildcards. */
typedef struct {
    int source, tag;
    bool waiting; /* not matched yet */
} envelope_t;

static inline bool can_match(envelope_t receive, envelope_t message) {
    return receive.waiting && message.waiting &&
           (receive.source == MPI_ANY_SOURCE || receive.source == message.source) &&
           (receive.tag == MPI_ANY_TAG || receive.tag == message.tag);
}

/* The position of the message that the receive must get, or NO_MESSAGE. */
static inline int find_oldest_match(const envelope_t *messages, int count, envelope_t receive) {
    for (int i = 0; i < count; i++) {
        if (can_match(receive, messages[i])) {
            return i;
        }
    }
    return NO_MESSAGE;
}

/* Whether MPI would be free to give it another sender's message, if it took MPI_ANY_SOURCE. */
static inline bool has_rival_source(const envelope_t *messages, int count, envelope_t receive) {
    envelope_t from_any = {MPI_ANY_SOURCE, receive.tag, receive.waiting};
    for (int i = 0; i < count; i++) {
        if (messages[i].source != receive.source && can_match(from_any, messages[i])) {
            return true;
        }
    }
    return false;
}

#endif
