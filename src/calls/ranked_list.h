/*
 * A queue that says how far a walk from its head would go, without walking. A program that spends
 * an hour in searches is then replayed in seconds. Each call takes logarithmic time.
 */
#ifndef MB_CALLS_RANKED_LIST_H
#define MB_CALLS_RANKED_LIST_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t sequence;
    const void *item; /* NULL once it is removed */
    size_t count;     /* a node of the Fenwick tree that counts the items */
} mb_slot_t;

/* Starts as all zeros. */
typedef struct {
    mb_slot_t *slots;
    size_t used, capacity, length;
} mb_ranked_list_t;

/* `sequence` is greater than any before it. */
void mb_ranked_append(mb_ranked_list_t *list, uint64_t sequence, const void *item);
void mb_ranked_remove(mb_ranked_list_t *list, uint64_t sequence);

/* The sequence need not be in the list. */
size_t mb_ranked_count_before(const mb_ranked_list_t *list, uint64_t sequence);

/* The item that has `before` others ahead of it. */
const void *mb_ranked_find(const mb_ranked_list_t *list, size_t before);

void mb_ranked_release(mb_ranked_list_t *list);

#endif
