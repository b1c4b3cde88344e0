#include "harness/session.h"

#include "harness/common/job.h"

#if MB_HAS_SESSIONS
static MPI_Session session = MPI_SESSION_NULL;

/* At the world's level of threading, so that the two routes differ in nothing but the hints. */
static int start(MPI_Info info) {
    MPI_Info_set(info, "thread_level",
                 mb_job.thread_level == MPI_THREAD_MULTIPLE     ? "MPI_THREAD_MULTIPLE"
                 : mb_job.thread_level == MPI_THREAD_SERIALIZED ? "MPI_THREAD_SERIALIZED"
                 : mb_job.thread_level == MPI_THREAD_FUNNELED   ? "MPI_THREAD_FUNNELED"
                                                                : "MPI_THREAD_SINGLE");
    return MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
}

int mb_session_make_comm(MPI_Info session_info, MPI_Info comm_info, MPI_Comm *comm) {
    MPI_Group all;
    int code = session == MPI_SESSION_NULL ? start(session_info) : MPI_SUCCESS;
    code = code == MPI_SUCCESS ? MPI_Group_from_session_pset(session, "mpi://WORLD", &all) : code;
    if (code == MPI_SUCCESS) {
        code = MPI_Comm_create_from_group(all, "matchbench", comm_info, MPI_ERRORS_RETURN, comm);
        MPI_Group_free(&all);
    }
    return code;
}

void mb_session_finish(void) {
    if (session != MPI_SESSION_NULL) {
        MPI_Session_finalize(&session);
    }
}
#else
int mb_session_make_comm(MPI_Info session_info, MPI_Info comm_info, MPI_Comm *comm) {
    (void)session_info, (void)comm_info;
    *comm = MPI_COMM_NULL;
    return MPI_ERR_UNSUPPORTED_OPERATION;
}

void mb_session_finish(void) {
}
#endif
