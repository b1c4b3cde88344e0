#include "match/table.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

bool mb_table_grow(mb_matcher_t *matcher, mb_table_t *table) {
    if (table->capacity > UINT32_MAX / 2) {
        return false;
    }
    uint32_t capacity = table->capacity == 0 ? FIRST_CAPACITY : 2 * table->capacity;
    mb_table_t grown = {calloc(capacity, sizeof(mb_slot_t)), capacity, table->keys, 0};
    if (grown.slots == NULL) {
        return false;
    }
    for (uint32_t at = 0; at < table->capacity; at++) {
        uint32_t unused = 0;
        if (table->slots[at].oldest != NULL) {
            *mb_table_probe(&grown, table->slots[at].key, &unused) = table->slots[at];
        }
    }
    matcher->bytes += (capacity - table->capacity) * sizeof(mb_slot_t);
    free(table->slots);
    *table = grown;
    return true;
}

void mb_table_release(mb_matcher_t *matcher, mb_table_t *table) {
    matcher->bytes -= table->capacity * sizeof(mb_slot_t);
    free(table->slots);
    *table = (mb_table_t){0};
}
