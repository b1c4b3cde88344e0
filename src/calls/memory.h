/* A replay is a process of its own with nothing to save, so it ends when memory runs out. */
#ifndef MB_CALLS_MEMORY_H
#define MB_CALLS_MEMORY_H

#include <stddef.h>

#include "match/map.h"

/* Gives back what an allocation returned, unless that is NULL. */
void *mb_insist(void *allocated);

/* Filled with zeros. */
void *mb_allocate(size_t count, size_t size);

/* Makes room for the element at `index`. New elements are zero. */
void *mb_grow(void *array, size_t *capacity, size_t index, size_t size);

void mb_map_insert(mb_map_t *map, uint64_t key, void *item);

/* Destroys the map after `release` has been given each item. */
void mb_map_release(mb_map_t *map, void (*release)(void *item));

#endif
