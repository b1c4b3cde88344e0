/* Where an MPI tag lands in UCX's matching table, under Open MPI's pml ucx. Thread-safe. */
#ifndef MATCHBENCH_UCX_TAGS_H
#define MATCHBENCH_UCX_TAGS_H

#include <stdint.h>

#define MB_UCX_HASH_MODULUS 1021
#define MB_UCX_CONTEXT_MASK 0xfffffU

static inline uint64_t mb_ucx_pack_tag(int tag, int source, uint64_t context) {
    return (uint64_t)tag << 40 | (uint64_t)source << 20 | context;
}

static inline uint32_t mb_ucx_find_bucket(uint64_t packed) {
    return (uint32_t)packed % MB_UCX_HASH_MODULUS ^ (uint32_t)(packed >> 32) % MB_UCX_HASH_MODULUS;
}

#endif
