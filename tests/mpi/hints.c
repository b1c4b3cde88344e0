/*
 * For each way to give the wildcard hints, prints the engine in effect and the error class that
 * each kind of wildcard call returns. Then runs collectives, which use wildcards of their own.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "harness/probes/pvar_object.h"

static int rank;

static MPI_Info new_hints(const char *no_any_source, const char *no_any_tag) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", no_any_source);
    MPI_Info_set(info, "mpi_assert_no_any_tag", no_any_tag);
    return info;
}

static int read_engine(MPI_Comm comm) {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    int index, count, engine = -1;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_get_index("pml_ob1_match_engine_in_effect", MPI_T_PVAR_CLASS_STATE, &index);
    MPI_T_pvar_handle_alloc(session, index, &(mb_pvar_object_t){.comm = comm}, &handle, &count);
    MPI_T_pvar_read(session, handle, &engine);
    MPI_T_pvar_handle_free(session, &handle);
    MPI_T_pvar_session_free(&session);
    return engine;
}

enum { RECV, IRECV, RECV_INIT, PROBE, IPROBE, MPROBE, IMPROBE, CALLS };

/* A message is waiting, so a call that is not refused returns at once. */
static char try_call(MPI_Comm comm, int call, int source, int tag) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    int flag, class;
    MPI_Send(NULL, 0, MPI_INT, rank, 5, comm);
    int code = call == RECV    ? MPI_Recv(NULL, 0, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE)
               : call == IRECV ? MPI_Irecv(NULL, 0, MPI_INT, source, tag, comm, &request)
               : call == RECV_INIT ? MPI_Recv_init(NULL, 0, MPI_INT, source, tag, comm, &request)
               : call == PROBE     ? MPI_Probe(source, tag, comm, MPI_STATUS_IGNORE)
               : call == IPROBE    ? MPI_Iprobe(source, tag, comm, &flag, MPI_STATUS_IGNORE)
               : call == MPROBE
                   ? MPI_Mprobe(source, tag, comm, &message, MPI_STATUS_IGNORE)
                   : MPI_Improbe(source, tag, comm, &flag, &message, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
    }
    if (message != MPI_MESSAGE_NULL) {
        MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else if (code != MPI_SUCCESS || (call != RECV && call != IRECV)) {
        MPI_Recv(NULL, 0, MPI_INT, rank, 5, comm, MPI_STATUS_IGNORE);
    }
    MPI_Error_class(code, &class);
    return (char)(class == MPI_SUCCESS    ? '.'
                  : class == MPI_ERR_RANK ? 'R'
                  : class == MPI_ERR_TAG  ? 'T'
                                          : '?');
}

static void report(const char *name, MPI_Comm comm) {
    char outcomes[2 * CALLS + 1] = "";
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int call = 0; call < CALLS; call++) {
        outcomes[call] = try_call(comm, call, MPI_ANY_SOURCE, 5);
        outcomes[CALLS + call] = try_call(comm, call, rank, MPI_ANY_TAG);
    }
    int sum = 1;
    int code = MPI_Barrier(comm) | MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    if (rank == 0) {
        printf("%s %d %s %d\n", name, read_engine(comm), outcomes, code == MPI_SUCCESS ? sum : -1);
    }
}

#ifdef MPI_SESSION_NULL
static void report_session(MPI_Info hints) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(hints, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "hints", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    report("session", comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}
#endif

int main(int argc, char **argv) {
    int provided;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info both = new_hints("true", "true"), one = new_hints("false", "true");

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    report("none", comm);
    MPI_Comm_set_info(comm, both);
    report("set_info", comm);
    MPI_Comm_set_info(comm, one);
    report("only_tag", comm);
    MPI_Comm_free(&comm);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, both, &comm);
    report("dup_with_info", comm);
    MPI_Comm_free(&comm);
#ifdef MPI_SESSION_NULL
    report_session(both);
#endif
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
