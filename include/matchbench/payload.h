/* Message contents that a receiver can check. Thread-safe on separate buffers. */
#ifndef MATCHBENCH_PAYLOAD_H
#define MATCHBENCH_PAYLOAD_H

#include <stddef.h>
#include <stdint.h>

/* Names one message's contents. `round` should differ between uses of a buffer. */
uint64_t mb_payload_key(uint64_t round, int source, int tag);

void mb_payload_fill(void *buffer, size_t size, uint64_t key);

/* Makes every byte differ from the payload, so that a byte that never arrives is seen. */
void mb_payload_poison(void *buffer, size_t size, uint64_t key);

/* The offset of the first wrong byte, or `size` where all are right. */
size_t mb_payload_find_damage(const void *buffer, size_t size, uint64_t key);

#endif
