/* Slot i counts the items in the lowest_bit(i + 1) slots that end with it. */
#include "calls/ranked_list.h"

#include <stdlib.h>

#include "calls/memory.h"

static size_t lowest_bit(size_t number) {
    return number & -number;
}

static size_t count_slots_before(const mb_ranked_list_t *list, uint64_t sequence) {
    size_t low = 0, high = list->used;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->slots[middle].sequence < sequence) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void close_gaps(mb_ranked_list_t *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->used; i++) {
        if (list->slots[i].item != NULL) {
            list->slots[kept] = list->slots[i];
            list->slots[kept].count = lowest_bit(kept + 1);
            kept++;
        }
    }
    list->used = kept;
}

void mb_ranked_append(mb_ranked_list_t *list, uint64_t sequence, const void *item) {
    if (list->used >= 2 * list->length) {
        close_gaps(list);
    }
    list->slots = mb_grow(list->slots, &list->capacity, list->used, sizeof *list->slots);
    size_t end = ++list->used, count = 1;
    for (size_t step = 1; step < lowest_bit(end); step *= 2) {
        count += list->slots[end - step - 1].count;
    }
    list->slots[end - 1] = (mb_slot_t){sequence, item, count};
    list->length++;
}

void mb_ranked_remove(mb_ranked_list_t *list, uint64_t sequence) {
    size_t index = count_slots_before(list, sequence);
    list->slots[index].item = NULL;
    for (size_t end = index + 1; end <= list->used; end += lowest_bit(end)) {
        list->slots[end - 1].count--;
    }
    list->length--;
}

size_t mb_ranked_count_before(const mb_ranked_list_t *list, uint64_t sequence) {
    size_t count = 0;
    for (size_t end = count_slots_before(list, sequence); end > 0; end -= lowest_bit(end)) {
        count += list->slots[end - 1].count;
    }
    return count;
}

const void *mb_ranked_find(const mb_ranked_list_t *list, size_t before) {
    size_t end = 0;
    for (size_t step = (size_t)1 << (63 - __builtin_clzll(list->used)); step > 0; step /= 2) {
        if (end + step <= list->used && list->slots[end + step - 1].count <= before) {
            end += step;
            before -= list->slots[end - 1].count;
        }
    }
    return list->slots[end].item;
}

void mb_ranked_release(mb_ranked_list_t *list) {
    free(list->slots);
    *list = (mb_ranked_list_t){0};
}
