/*
 * Runs code that was written for MPI-4's partitioned calls on finepoints, unchanged:
 *
 *     mpicc -include matchbench/finepoints_mpi4.h ... $(pkg-config --cflags --libs finepoints)
 *
 * The world, and communicators made by the calls below, are set up as they are created. Call
 * FP_Setup for any other.
 */
#ifndef MATCHBENCH_FINEPOINTS_MPI4_H
#define MATCHBENCH_FINEPOINTS_MPI4_H

#include "finepoints.h"

static inline int fp_set_up_new(int code, const MPI_Comm *comm) {
    int is_inter = 0;
    if (code != MPI_SUCCESS || *comm == MPI_COMM_NULL) {
        return code;
    }
    MPI_Comm_test_inter(*comm, &is_inter);
    return is_inter ? code : FP_Setup(*comm, MPI_INFO_NULL);
}

static inline int fp_set_up_world(int code) {
    return code == MPI_SUCCESS ? FP_Setup(MPI_COMM_WORLD, MPI_INFO_NULL) : code;
}

#define MPI_Init(argc, argv) fp_set_up_world(MPI_Init(argc, argv))
#define MPI_Init_thread(argc, argv, required, provided)                                            \
    fp_set_up_world(MPI_Init_thread(argc, argv, required, provided))

static inline int fp_comm_dup(MPI_Comm comm, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_dup(comm, made), made);
}

static inline int fp_comm_split(MPI_Comm comm, int colour, int key, MPI_Comm *made) {
    return fp_set_up_new(MPI_Comm_split(comm, colour, key, made), made);
}

static inline int fp_cart_create(MPI_Comm comm, int axes, const int sides[], const int periodic[],
                                 int reorder, MPI_Comm *made) {
    return fp_set_up_new(MPI_Cart_create(comm, axes, sides, periodic, reorder, made), made);
}

#define MPI_Comm_dup fp_comm_dup
#define MPI_Comm_split fp_comm_split
#define MPI_Cart_create fp_cart_create

#define MPI_Psend_init FP_Psend_init
#define MPI_Precv_init FP_Precv_init
#define MPI_Pready FP_Pready
#define MPI_Pready_range FP_Pready_range
#define MPI_Pready_list FP_Pready_list
#define MPI_Parrived FP_Parrived

#endif
