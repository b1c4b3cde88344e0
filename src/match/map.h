/*
 * A map from 62-bit keys to pointers. It is the unexpected queue of the hash engine, which finds an
 * entry in constant time and takes its nodes from a pool. Nothing here locks.
 */
#ifndef MB_MATCH_MAP_H
#define MB_MATCH_MAP_H

#include "match/engines.h"
#include "matchbench/statistics.h"

typedef mb_matcher_t mb_map_t;

/* Folds one more number into a key. The result's bits are all well mixed. */
static inline uint64_t mb_key_with(uint64_t key, uint64_t number) {
    return mb_mix64(mb_mix64(key + 1) + number);
}

static inline uint64_t mb_key_of_bytes(const void *bytes, size_t size) {
    uint64_t key = 0;
    for (size_t i = 0; i < size; i++) {
        key = mb_key_with(key, ((const unsigned char *)bytes)[i]);
    }
    return key;
}

/* Neither half may be negative, which would be a wildcard. */
static inline mb_envelope_t mb_map_envelope(uint64_t key) {
    return (mb_envelope_t){(int32_t)(key >> 31 & INT32_MAX), (int32_t)(key & INT32_MAX)};
}

/* NULL when memory runs out. */
static inline mb_map_t *mb_map_create(void) {
    return mb_match_hash.create(&(mb_match_config_t){MB_MATCH_DEFAULT_BINS});
}

static inline void mb_map_destroy(mb_map_t *map) {
    mb_match_hash.destroy(map);
}

/* The key must be new. Gives false when memory runs out. */
static inline bool mb_map_add(mb_map_t *map, uint64_t key, void *item) {
    return mb_match_hash.umq_append(map, mb_map_envelope(key), item) != NULL;
}

/* NULL for an unknown key. */
static inline void *mb_map_find(mb_map_t *map, uint64_t key) {
    uint32_t depth;
    mb_match_entry_t *entry = mb_match_hash.umq_find(map, mb_map_envelope(key), &depth);
    return entry == NULL ? NULL : entry->item;
}

/* Removes the key, and gives its item or NULL. */
static inline void *mb_map_take(mb_map_t *map, uint64_t key) {
    uint32_t depth;
    mb_match_entry_t *entry = mb_match_hash.umq_find(map, mb_map_envelope(key), &depth);
    if (entry == NULL) {
        return NULL;
    }
    void *item = entry->item;
    mb_match_hash.umq_remove(map, entry);
    return item;
}

static inline void mb_map_visit(mb_map_t *map, mb_match_visitor_t visit, void *context) {
    mb_match_hash.foreach(map, MB_QUEUE_UNEXPECTED, visit, context);
}

#endif
