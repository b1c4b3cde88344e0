/*
 * A hash table from an envelope to the ring of entries that have it, oldest first. It uses open
 * addressing with linear probing, so a lookup touches no entry but the one that it finds.
 */
#ifndef MB_MATCH_TABLE_H
#define MB_MATCH_TABLE_H

#include "match/queue.h"

typedef struct {
    uint64_t key;
    mb_link_t *oldest; /* NULL in a free slot */
} mb_slot_t;

/* All zero is an empty table. */
typedef struct {
    mb_slot_t *slots;
    uint32_t capacity; /* a power of two, and at least twice `keys` */
    uint32_t keys;
    uint32_t latest; /* the slot last found, which is usually the next to be removed from */
} mb_table_t;

bool mb_table_grow(mb_matcher_t *matcher, mb_table_t *table);
/* Leaves it empty, and ready for use. */
void mb_table_release(mb_matcher_t *matcher, mb_table_t *table);

static inline uint64_t mb_table_key(mb_envelope_t envelope) {
    return (uint64_t)(uint32_t)envelope.tag << 32 | (uint32_t)envelope.source;
}

/* One multiplication would leave some strides of tags in a few slots. Two mix them all. */
static inline uint32_t mb_table_hash(uint64_t key) {
    key = (key ^ (key >> 32)) * 0xbf58476d1ce4e5b9U;
    key = (key ^ (key >> 29)) * 0x94d049bb133111ebU;
    return (uint32_t)(key >> 32);
}

/* The key's slot, or the free one where it would go. Adds the keys compared to *depth. */
static inline mb_slot_t *mb_table_probe(const mb_table_t *table, uint64_t key, uint32_t *depth) {
    uint32_t mask = table->capacity - 1;
    uint32_t at = mb_table_hash(key) & mask;
    for (; table->slots[at].oldest != NULL; at = (at + 1) & mask) {
        ++*depth;
        if (table->slots[at].key == key) {
            break;
        }
    }
    return &table->slots[at];
}

/* NULL where no entry has that envelope. */
static inline mb_slot_t *mb_table_find(mb_table_t *table, mb_envelope_t envelope, uint32_t *depth) {
    if (table->keys == 0) {
        return NULL;
    }
    mb_slot_t *slot = mb_table_probe(table, mb_table_key(envelope), depth);
    table->latest = (uint32_t)(slot - table->slots);
    return slot->oldest == NULL ? NULL : slot;
}

/* Makes room for that many more keys, so that the inserts which follow cannot fail. */
static inline bool mb_table_reserve(mb_matcher_t *matcher, mb_table_t *table, uint32_t more) {
    while ((uint64_t)table->keys + more > table->capacity / 2) {
        if (!mb_table_grow(matcher, table)) {
            return false;
        }
    }
    return true;
}

static inline void mb_table_insert(mb_table_t *table, mb_envelope_t envelope, mb_link_t *ring) {
    uint32_t unused = 0;
    uint64_t key = mb_table_key(envelope);
    mb_slot_t *slot = mb_table_probe(table, key, &unused);
    if (slot->oldest != NULL) {
        mb_link_insert_before(slot->oldest, ring);
        return;
    }
    mb_link_init(ring);
    *slot = (mb_slot_t){key, ring};
    table->keys++;
}

/* Moves later keys back into the gap, so that no tombstones pile up. */
static inline void mb_table_free_slot(mb_table_t *table, mb_slot_t *slot) {
    uint32_t mask = table->capacity - 1;
    uint32_t gap = (uint32_t)(slot - table->slots);
    for (uint32_t at = (gap + 1) & mask; table->slots[at].oldest != NULL; at = (at + 1) & mask) {
        uint32_t home = mb_table_hash(table->slots[at].key);
        if (((at - home) & mask) >= ((at - gap) & mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap].oldest = NULL;
    table->keys--;
}

static inline void mb_table_remove_from(mb_table_t *table, mb_slot_t *slot, mb_link_t *ring) {
    if (ring->next == ring) {
        mb_table_free_slot(table, slot);
        return;
    }
    mb_link_remove(ring);
    if (slot->oldest == ring) {
        slot->oldest = ring->next;
    }
}

static inline void mb_table_remove(mb_table_t *table, mb_envelope_t envelope, mb_link_t *ring) {
    uint32_t unused = 0;
    mb_slot_t *slot = &table->slots[table->latest];
    if (slot->oldest != ring) {
        slot = mb_table_probe(table, mb_table_key(envelope), &unused);
    }
    mb_table_remove_from(table, slot, ring);
}

#endif
