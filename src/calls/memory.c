#include "calls/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *mb_insist(void *allocated) {
    if (allocated == NULL) {
        fputs("the replay ran out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocated;
}

void *mb_allocate(size_t count, size_t size) {
    return mb_insist(calloc(count == 0 ? 1 : count, size));
}

void *mb_grow(void *array, size_t *capacity, size_t index, size_t size) {
    if (index < *capacity) {
        return array;
    }
    size_t larger = 2 * index + 2;
    char *grown = mb_insist(realloc(array, larger * size));
    memset(grown + *capacity * size, 0, (larger - *capacity) * size);
    *capacity = larger;
    return grown;
}

void mb_map_insert(mb_map_t *map, uint64_t key, void *item) {
    mb_insist(mb_map_add(map, key, item) ? item : NULL);
}

static void release_item(mb_match_entry_t *entry, void *release) {
    (*(void (**)(void *))release)(entry->item);
}

void mb_map_release(mb_map_t *map, void (*release)(void *item)) {
    mb_map_visit(map, release_item, &release);
    mb_map_destroy(map);
}
