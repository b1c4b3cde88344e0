#include "layouts.h"

#include <stdlib.h>

#include "matchbench/statistics.h"

const char *const layout_names[] = {"vector", "indexed", "subarray", NULL};

static size_t find_vector_block(const layout_t *layout, size_t block) {
    return 2 * block * layout->block_size;
}

static bool create_vector(const layout_t *layout, MPI_Datatype *type) {
    int size = (int)layout->block_size;
    MPI_Type_vector((int)layout->blocks, size, 2 * size, MPI_BYTE, type);
    return true;
}

/* Irregular, so that a library cannot turn it into a vector; but the same in every run. */
static size_t find_indexed_block(const layout_t *layout, size_t block) {
    return (3 * block + mb_mix64(block) % 2) * layout->block_size;
}

static bool create_indexed(const layout_t *layout, MPI_Datatype *type) {
    int *sizes = calloc(2 * layout->blocks, sizeof *sizes);
    if (sizes == NULL) {
        return false;
    }
    int *offsets = sizes + layout->blocks;
    for (size_t block = 0; block < layout->blocks; block++) {
        sizes[block] = (int)layout->block_size;
        offsets[block] = (int)find_indexed_block(layout, block);
    }
    MPI_Type_indexed((int)layout->blocks, sizes, offsets, MPI_BYTE, type);
    free(sizes);
    return true;
}

/* The second half of every row of a three-dimensional array, but for each plane's first row. */
static size_t find_subarray_block(const layout_t *layout, size_t block) {
    size_t plane = block / layout->rows, row = 1 + block % layout->rows;
    return (2 * (plane * (layout->rows + 1) + row) + 1) * layout->block_size;
}

static bool create_subarray(const layout_t *layout, MPI_Datatype *type) {
    int size = (int)layout->block_size, rows = (int)layout->rows;
    int planes = (int)(layout->blocks / layout->rows);
    const int whole[] = {planes, rows + 1, 2 * size}, part[] = {planes, rows, size};
    const int start[] = {0, 1, size};
    MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_BYTE, type);
    return true;
}

/* In the order of layout_names. */
static const struct {
    size_t (*find_block)(const layout_t *layout, size_t block);
    bool (*create_type)(const layout_t *layout, MPI_Datatype *type);
} kinds[] = {
    {find_vector_block, create_vector},
    {find_indexed_block, create_indexed},
    {find_subarray_block, create_subarray},
};

layout_t layout_make(int kind, size_t block_size, size_t blocks) {
    size_t planes = 1; /* as near to the number of rows as the divisors allow */
    for (size_t divisor = 2; divisor * divisor <= blocks; divisor++) {
        planes = blocks % divisor == 0 ? divisor : planes;
    }
    return (layout_t){kind, block_size, blocks, blocks / planes};
}

size_t layout_find_block(const layout_t *layout, size_t block) {
    return kinds[layout->kind].find_block(layout, block);
}

size_t layout_find_span(const layout_t *layout) {
    return layout_find_block(layout, layout->blocks - 1) + 2 * layout->block_size;
}

bool layout_commit_type(const layout_t *layout, MPI_Datatype *type) {
    if (!kinds[layout->kind].create_type(layout, type)) {
        return false;
    }
    MPI_Type_commit(type);
    return true;
}
