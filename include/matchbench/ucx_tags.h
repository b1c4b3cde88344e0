/* Where an MPI tag lands in UCX's matching table, under Open MPI's pml ucx. Thread-safe. */
#ifndef MATCHBENCH_UCX_TAGS_H
#define MATCHBENCH_UCX_TAGS_H

#include <stdint.h>

#define MB_UCX_HASH_MODULUS 1021
#define MB_UCX_CONTEXT_MASK 0xfffffU
#define MB_UCX_SOURCE_MASK 0xfffff00000U
/* Without the tag's sign, which MPI_ANY_TAG keeps, so as to pass over collectives' messages. */
#define MB_UCX_TAG_MASK 0x7fffff0000000000U

static inline uint64_t mb_ucx_pack_tag(int tag, int source, uint64_t context) {
    return (uint64_t)tag << 40 | (uint64_t)source << 20 | context;
}

static inline int mb_ucx_unpack_source(uint64_t packed) {
    return (int)((packed & MB_UCX_SOURCE_MASK) >> 20);
}

static inline int mb_ucx_unpack_tag(uint64_t packed) {
    return (int)((int64_t)packed >> 40);
}

static inline uint32_t mb_ucx_find_bucket(uint64_t packed) {
    return (uint32_t)packed % MB_UCX_HASH_MODULUS ^ (uint32_t)(packed >> 32) % MB_UCX_HASH_MODULUS;
}

#endif
