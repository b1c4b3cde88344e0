/*
 * One rank sends to itself in a known order and prints what MPI_T then says, as any tool would
 * read it: a line of name and value for each variable.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { MAX_VARIABLES = 64, MAX_VALUES = 64, MESSAGES = 5 };

typedef struct {
    char name[128];
    MPI_Datatype type;
    MPI_T_pvar_handle handle;
    int count;
} variable_t;

static variable_t variables[MAX_VARIABLES];
static int variable_count;
static MPI_T_pvar_session session;

static void bind_ob1_variables(MPI_Comm comm) {
    int total;
    MPI_T_pvar_get_num(&total);
    for (int index = 0; index < total && variable_count < MAX_VARIABLES; index++) {
        variable_t *variable = &variables[variable_count];
        int name_length = sizeof variable->name, no_text = 0, unused, continuous;
        MPI_T_enum names;
        if (MPI_T_pvar_get_info(index, variable->name, &name_length, &unused, &unused,
                                &variable->type, &names, NULL, &no_text, &unused, &unused,
                                &continuous, &unused) == MPI_SUCCESS &&
            strncmp(variable->name, "pml_ob1_", 8) == 0) {
            MPI_T_pvar_handle_alloc(session, index, &comm, &variable->handle, &variable->count);
            if (!continuous) {
                MPI_T_pvar_start(session, variable->handle);
            }
            variable_count++;
        }
    }
}

static void print_variables(void) {
    for (variable_t *variable = variables; variable < variables + variable_count; variable++) {
        union {
            unsigned long long wide[MAX_VALUES];
            unsigned narrow[MAX_VALUES];
        } values;
        MPI_T_pvar_read(session, variable->handle, &values);
        printf("%s", variable->name + 8);
        for (int i = 0; i < variable->count; i++) {
            printf(" %llu",
                   variable->type == MPI_UNSIGNED_LONG_LONG ? values.wide[i] : values.narrow[i]);
        }
        printf("\n");
        MPI_T_pvar_handle_free(session, &variable->handle);
    }
}

int main(int argc, char **argv) {
    int provided;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    bind_ob1_variables(comm);

    MPI_Request waiting[2];
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 100, comm, &waiting[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 101, comm, &waiting[1]);
    for (int tag = 0; tag < MESSAGES; tag++) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, tag, comm); /* passes both receives */
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 4, comm, MPI_STATUS_IGNORE);              /* depth 5 */
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE); /* depth 3 */
    MPI_Iprobe(0, 77, comm, &provided, MPI_STATUS_IGNORE);                   /* passes all 3 */
    MPI_Send(NULL, 0, MPI_BYTE, 0, 101, comm);                               /* depth 2 */
    print_variables();

    MPI_Cancel(&waiting[0]);
    MPI_Waitall(2, waiting, MPI_STATUSES_IGNORE);
    for (int left = 0; left < 3; left++) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    }
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
