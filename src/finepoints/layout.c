/* Datatypes. One that is not contiguous travels packed, through a buffer of our own. */
#include <limits.h>
#include <stdlib.h>

#include "finepoints/layout.h"

/* No gaps is not enough: a type without any can still list its bytes out of order. */
static bool is_contiguous(MPI_Datatype type) {
    MPI_Datatype level = type;
    for (;;) {
        int size, integers, addresses, types, combiner;
        MPI_Aint lower_bound, extent;
        MPI_Type_size(level, &size);
        MPI_Type_get_extent(level, &lower_bound, &extent);
        MPI_Type_get_envelope(level, &integers, &addresses, &types, &combiner);
        bool is_dense = lower_bound == 0 && extent == size;
        if (combiner == MPI_COMBINER_NAMED) {
            return is_dense;
        }
        MPI_Datatype inner = MPI_DATATYPE_NULL;
        if (is_dense && (combiner == MPI_COMBINER_CONTIGUOUS || combiner == MPI_COMBINER_DUP)) {
            MPI_Type_get_contents(level, integers, 0, 1, &size, &extent, &inner);
        }
        if (level != type) {
            MPI_Type_free(&level);
        }
        if (inner == MPI_DATATYPE_NULL) {
            return false;
        }
        level = inner;
    }
}

/*
 * MPICH sends from MPI_BOTTOM, but its MPI_Pack and MPI_Unpack refuse it as a null pointer. So the
 * origin moves to the first byte of the data, and the type's addresses become distances from there.
 */
static int move_origin_to_data(fp_layout_t *layout, MPI_Aint lower_bound) {
    MPI_Aint first_byte, span;
    MPI_Type_get_true_extent(layout->type, &first_byte, &span);
    if (first_byte == 0) {
        return MPI_ERR_BUFFER; /* a null buffer, and no absolute addresses */
    }
    MPI_Datatype moved;
    MPI_Type_create_hindexed_block(1, 1, &(MPI_Aint){-first_byte}, layout->type, &moved);
    MPI_Type_free(&layout->type);
    MPI_Type_create_resized(moved, lower_bound - first_byte, layout->extent, &layout->type);
    MPI_Type_free(&moved);
    layout->origin = (char *)first_byte; /* NOLINT(performance-no-int-to-ptr): MPI's address */
    return MPI_Type_commit(&layout->type);
}

int fp_layout_init(fp_layout_t *layout, const void *buffer, MPI_Count elements, MPI_Datatype type) {
    *layout = (fp_layout_t){.buffer = (char *)buffer, .user_type = type, .type = MPI_DATATYPE_NULL};
    layout->bytes = layout->origin = layout->buffer;
    MPI_Count element_size;
    MPI_Aint lower_bound;
    if (type == MPI_DATATYPE_NULL) {
        return MPI_ERR_TYPE;
    }
    MPI_Type_size_x(type, &element_size);
    if (elements < 0 || elements > INT_MAX || element_size > INT_MAX ||
        elements * element_size > INT_MAX) {
        return MPI_ERR_COUNT;
    }
    layout->elements = (size_t)elements;
    layout->element_size = (size_t)element_size;
    layout->size = layout->elements * layout->element_size;
    MPI_Type_get_extent(type, &lower_bound, &layout->extent);
    MPI_Type_dup(type, &layout->type);
    if (is_contiguous(type)) {
        return buffer == NULL && layout->size > 0 ? MPI_ERR_BUFFER : MPI_SUCCESS;
    }
    layout->bytes = malloc(layout->size + 1);
    if (layout->bytes == NULL) {
        return MPI_ERR_NO_MEM;
    }
    return buffer == NULL && layout->size > 0 ? move_origin_to_data(layout, lower_bound)
                                              : MPI_SUCCESS;
}

void fp_layout_release(fp_layout_t *layout) {
    if (layout->bytes != layout->buffer) {
        free(layout->bytes);
    }
    if (layout->type != MPI_DATATYPE_NULL) {
        MPI_Type_free(&layout->type);
    }
}

void fp_layout_pack(const fp_layout_t *layout, fp_range_t range) {
    int position = (int)(range.begin * layout->element_size);
    if (layout->bytes != layout->buffer) {
        MPI_Pack(layout->origin + range.begin * layout->extent, (int)(range.end - range.begin),
                 layout->type, layout->bytes, (int)layout->size, &position, MPI_COMM_SELF);
    }
}

void fp_layout_unpack(const fp_layout_t *layout, fp_range_t range) {
    int position = (int)(range.begin * layout->element_size);
    if (layout->bytes != layout->buffer && range.end > range.begin) {
        MPI_Unpack(layout->bytes, (int)layout->size, &position,
                   layout->origin + range.begin * layout->extent, (int)(range.end - range.begin),
                   layout->type, MPI_COMM_SELF);
    }
}
