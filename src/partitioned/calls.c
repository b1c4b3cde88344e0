#include "partitioned/calls.h"

const char *const mb_transport_names[] = {"auto", "rma", "sends", NULL};

mb_status_t mb_set_up_finepoints(mb_case_t *c, int transport) {
    MPI_Comm comm = mb_case_comms(c)[0], round_comm;
    MPI_Info info;
    MPI_Errhandler usual;
    MPI_Comm_get_info(comm, &info); /* so that its hints reach the library's duplicate */
    if (transport != MB_TRANSPORT_FROM_ENVIRONMENT) {
        MPI_Info_set(info, "finepoints_transport", mb_transport_names[transport]);
    }
    MPI_Comm_get_errhandler(comm, &usual);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int code = FP_Setup(comm, info);
    MPI_Comm_set_errhandler(comm, usual);
    MPI_Errhandler_free(&usual);
    MPI_Info_free(&info);
    if (code == MPI_ERR_INFO_VALUE) {
        return MB_FAIL(&c->error, MB_BAD_INPUT, "FINEPOINTS_TRANSPORT must be auto, rma or sends");
    }
    if (code != MPI_SUCCESS) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "this MPI gave no dynamic window with the unified memory model");
    }
    FP_Get_round_comm(comm, &round_comm);
    mb_case_count_on(c, round_comm);
    return MB_OK;
}

const mb_partitioned_calls_t mb_finepoints_calls = {FP_Psend_init, FP_Precv_init, FP_Pready,
                                                    FP_Parrived};

#ifdef MB_HAVE_NATIVE_PARTITIONED
/* MPICH 4.0 declares the buffer without const. */
static int native_psend_init(const void *buffer, int partitions, MPI_Count count, MPI_Datatype type,
                             int target, int tag, MPI_Comm comm, MPI_Info info,
                             MPI_Request *request) {
    return MPI_Psend_init((void *)buffer, partitions, count, type, target, tag, comm, info,
                          request);
}

const mb_partitioned_calls_t mb_native_calls = {native_psend_init, MPI_Precv_init, MPI_Pready,
                                                MPI_Parrived};
#else
const mb_partitioned_calls_t mb_native_calls = {NULL, NULL, NULL, NULL};
#endif
