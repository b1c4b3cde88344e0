/* Circular doubly linked lists. */
#ifndef MB_MATCH_LINK_H
#define MB_MATCH_LINK_H

#include "matchbench/match.h"

static inline void mb_link_init(mb_link_t *link) {
    link->next = link;
    link->prev = link;
}

/* Before a sentinel or a ring's head is the end of that list. */
static inline void mb_link_insert_before(mb_link_t *position, mb_link_t *link) {
    mb_link_t *prev = position->prev;
    link->next = position;
    link->prev = prev;
    prev->next = link; /* NOLINT(clang-analyzer-core.NullDereference): a ring has no null link */
    position->prev = link;
}

static inline void mb_link_remove(mb_link_t *link) {
    mb_link_t *next = link->next;
    mb_link_t *prev = link->prev;
    prev->next = next;
    next->prev = prev;
}

#endif
