/* The user's buffer, and the plain bytes that travel for it. */
#ifndef FP_LAYOUT_H
#define FP_LAYOUT_H

#include "finepoints/support.h"

#pragma GCC visibility push(hidden)

typedef struct {
    char *buffer;
    MPI_Datatype user_type; /* only compared, since the user may free it */
    MPI_Datatype type;      /* our own, for the same data */
    char *origin;           /* where `type` starts: the buffer, unless that is MPI_BOTTOM */
    size_t elements, element_size;
    MPI_Aint extent;
    size_t size;
    char *bytes; /* the buffer itself where the type is contiguous */
} fp_layout_t;

typedef struct {
    uint32_t begin, end; /* elements */
} fp_range_t;

int fp_layout_init(fp_layout_t *layout, const void *buffer, MPI_Count elements, MPI_Datatype type);
void fp_layout_release(fp_layout_t *layout);
void fp_layout_pack(const fp_layout_t *layout, fp_range_t range);
void fp_layout_unpack(const fp_layout_t *layout, fp_range_t range);

/* Where part `index` of `parts` near-equal parts begins. Both ends cut their buffers this way. */
static inline size_t fp_cut(size_t total, size_t parts, size_t index) {
    return (size_t)((uint64_t)total * index / parts);
}

/* The part that holds that position. */
static inline size_t fp_find_part(size_t total, size_t parts, size_t position) {
    return (size_t)((((uint64_t)position + 1) * parts - 1) / total);
}

#pragma GCC visibility pop

#endif
