/*
 * Runs code that was written for MPI-4's partitioned calls on finepoints, unchanged:
 *
 *     mpicc -include matchbench/finepoints_mpi4.h ... $(pkg-config --cflags --libs finepoints)
 *
 * Every intracommunicator that this code makes is set up as it is created. For one from code that
 * was compiled without this header, call FP_Setup_shared, unless it is a duplicate of one of those.
 * Call it also after MPI_Comm_idup of one that has had FP_Setup, or that reaches beyond the world.
 * A program must call MPI_Init or MPI_Init_thread: sessions alone are not enough.
 */
#ifndef MATCHBENCH_FINEPOINTS_MPI4_H
#define MATCHBENCH_FINEPOINTS_MPI4_H

#include "finepoints.h"

static inline int fp_set_up_new(int code, const MPI_Comm *comm) {
    return code == MPI_SUCCESS ? FP_Setup_shared(*comm) : code;
}

static inline int fp_set_up_world(int code) {
    return code == MPI_SUCCESS ? FP_Setup_shared(MPI_COMM_WORLD) : code;
}

#define MPI_Init(argc, argv) fp_set_up_world(MPI_Init(argc, argv))
#define MPI_Init_thread(argc, argv, required, provided)                                            \
    fp_set_up_world(MPI_Init_thread(argc, argv, required, provided))

static inline int fp_comm_dup(MPI_Comm comm, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_dup(comm, made), made);
}
#define MPI_Comm_dup fp_comm_dup

static inline int fp_comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_dup_with_info(comm, info, made), made);
}
#define MPI_Comm_dup_with_info fp_comm_dup_with_info

static inline int fp_comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_create(comm, group, made), made);
}
#define MPI_Comm_create fp_comm_create

static inline int fp_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_create_group(comm, group, tag, made), made);
}
#define MPI_Comm_create_group fp_comm_create_group

static inline int fp_comm_split(MPI_Comm comm, int colour, int key, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_split(comm, colour, key, made), made);
}
#define MPI_Comm_split fp_comm_split

static inline int fp_comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info,
                                     MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_split_type(comm, type, key, info, made), made);
}
#define MPI_Comm_split_type fp_comm_split_type

static inline int fp_intercomm_merge(MPI_Comm comm, int high, MPI_Comm *made) {
    return fp_set_up_new(MPI_Intercomm_merge(comm, high, made), made);
}
#define MPI_Intercomm_merge fp_intercomm_merge

static inline int fp_cart_create(MPI_Comm comm, int axes, const int sides[], const int periodic[],
                                 int reorder, MPI_Comm *made) {
    return fp_set_up_new(MPI_Cart_create(comm, axes, sides, periodic, reorder, made), made);
}
#define MPI_Cart_create fp_cart_create

static inline int fp_cart_sub(MPI_Comm comm, const int kept[], MPI_Comm *made) {
    return fp_set_up_new(MPI_Cart_sub(comm, kept, made), made);
}
#define MPI_Cart_sub fp_cart_sub

static inline int fp_graph_create(MPI_Comm comm, int nodes, const int index[], const int edges[],
                                  int reorder, MPI_Comm *made) {
    return fp_set_up_new(MPI_Graph_create(comm, nodes, index, edges, reorder, made), made);
}
#define MPI_Graph_create fp_graph_create

static inline int fp_dist_graph_create(MPI_Comm comm, int count, const int sources[],
                                       const int degrees[], const int targets[], const int *weights,
                                       MPI_Info info, int reorder, MPI_Comm *made) {
    return fp_set_up_new(
        MPI_Dist_graph_create(comm, count, sources, degrees, targets, weights, info, reorder, made),
        made);
}
#define MPI_Dist_graph_create fp_dist_graph_create

static inline int fp_dist_graph_create_adjacent(MPI_Comm comm, int in, const int sources[],
                                                const int *in_weights, int out, const int targets[],
                                                const int *out_weights, MPI_Info info, int reorder,
                                                MPI_Comm *made) {
    return fp_set_up_new(MPI_Dist_graph_create_adjacent(comm, in, sources, in_weights, out, targets,
                                                        out_weights, info, reorder, made),
                         made);
}
#define MPI_Dist_graph_create_adjacent fp_dist_graph_create_adjacent

#if MPI_VERSION >= 4
static inline int fp_comm_create_from_group(MPI_Group group, const char *name, MPI_Info info,
                                            MPI_Errhandler handler, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_create_from_group(group, name, info, handler, made), made);
}
#define MPI_Comm_create_from_group fp_comm_create_from_group
#endif

#define MPI_Psend_init FP_Psend_init
#define MPI_Precv_init FP_Precv_init
#define MPI_Pready FP_Pready
#define MPI_Pready_range FP_Pready_range
#define MPI_Pready_list FP_Pready_list
#define MPI_Parrived FP_Parrived

#endif
