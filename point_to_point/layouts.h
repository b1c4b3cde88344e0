/* Strided layouts of bytes, each as an MPI datatype and as plain arithmetic that can check it. */
#ifndef MB_POINT_TO_POINT_LAYOUTS_H
#define MB_POINT_TO_POINT_LAYOUTS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* MPI takes offsets as int, and a layout spreads its payload over at most four times its size. */
enum { LAYOUT_MAX_PAYLOAD = 1 << 28 };

/* Ended by NULL. A kind is a position in it. */
extern const char *const layout_names[];

/* Blocks of one size, in ascending order, with a gap after each. */
typedef struct {
    int kind;
    size_t block_size, blocks;
    size_t rows; /* of blocks in one plane of a subarray */
} layout_t;

layout_t layout_make(int kind, size_t block_size, size_t blocks);

/* The offset of a block's first byte. */
size_t layout_find_block(const layout_t *layout, size_t block);

/* The bytes that a buffer needs, with the gap after the last block. */
size_t layout_find_span(const layout_t *layout);

/* Gives a committed type, of which one element is the whole layout. False for want of memory. */
bool layout_commit_type(const layout_t *layout, MPI_Datatype *type);

#endif
