#include "matchbench/payload.h"

#include <string.h>

#include "matchbench/statistics.h"

uint64_t mb_payload_key(uint64_t round, int source, int tag) {
    return mb_mix64(mb_mix64(round + 1) ^ ((uint64_t)(uint32_t)source << 32 | (uint32_t)tag));
}

/* Every word differs, so that data at the wrong offset is seen. */
static uint64_t word_at(uint64_t key, size_t offset) {
    return key + offset * 0x13c6ef372fe94f83U;
}

static void write_words(unsigned char *bytes, size_t size, uint64_t key, uint64_t flip) {
    size_t offset = 0;
    for (; offset + sizeof key <= size; offset += sizeof key) {
        uint64_t word = word_at(key, offset) ^ flip;
        memcpy(bytes + offset, &word, sizeof word);
    }
    uint64_t last = word_at(key, offset) ^ flip;
    memcpy(bytes + offset, &last, size - offset);
}

void mb_payload_fill(void *buffer, size_t size, uint64_t key) {
    write_words(buffer, size, key, 0);
}

void mb_payload_poison(void *buffer, size_t size, uint64_t key) {
    write_words(buffer, size, key, UINT64_MAX);
}

size_t mb_payload_find_damage(const void *buffer, size_t size, uint64_t key) {
    const unsigned char *bytes = buffer;
    size_t offset = 0;
    uint64_t word = key;
    while (offset + sizeof word <= size && memcmp(bytes + offset, &word, sizeof word) == 0) {
        offset += sizeof word;
        word = word_at(key, offset);
    }
    unsigned char expected[sizeof word];
    memcpy(expected, &word, sizeof word);
    for (size_t i = 0; i < sizeof word && offset + i < size; i++) {
        if (bytes[offset + i] != expected[i]) {
            return offset + i;
        }
    }
    return size;
}
