/*
 * Preloaded under a benchmark, this plants the fault that FAULT names. Send faults hit only
 * messages of MPI_BYTE, which the harness never sends, and of FAULT_SIZE bytes where that is set.
 */
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_planted(const char *name) {
    const char *fault = getenv("FAULT");
    return fault != NULL && strcmp(fault, name) == 0;
}

typedef struct {
    const void *buffer;
    int count;
    int target;
    int tag;
} send_t;

static send_t damage(send_t send, MPI_Datatype type) {
    static atomic_int sends_seen;
    const char *size = getenv("FAULT_SIZE");
    if (type != MPI_BYTE || (size != NULL && strtol(size, NULL, 10) != send.count)) {
        return send;
    }
    bool is_third = atomic_fetch_add(&sends_seen, 1) == 2;
    if (is_planted("log_tags")) {
        fprintf(stderr, "tag %d\n", send.tag);
    } else if (is_planted("corrupt") && is_third && send.count > 0) {
        static char *copy; /* kept, because the send may outlive this call */
        copy = malloc((size_t)send.count);
        memcpy(copy, send.buffer, (size_t)send.count);
        copy[send.count - 1] ^= 1;
        send.buffer = copy;
    } else if (is_planted("shorten") && is_third) {
        send.count--;
    } else if (is_planted("drop") && is_third) {
        send.target = MPI_PROC_NULL;
    } else if (is_planted("bad_rank") && is_third) {
        send.target = 1000;
    } else if (is_planted("swap_tags") && send.tag < 2) {
        send.tag ^= 1;
    }
    return send;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    send_t send = damage((send_t){buf, count, dest, tag}, datatype);
    return PMPI_Isend(send.buffer, send.count, datatype, send.target, send.tag, comm, request);
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    send_t send = damage((send_t){buf, count, dest, tag}, datatype);
    return PMPI_Send(send.buffer, send.count, datatype, send.target, send.tag, comm);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return PMPI_Init_thread(argc, argv, is_planted("serialized") ? MPI_THREAD_SERIALIZED : required,
                            provided);
}

int MPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void *attribute_val, int *flag) {
    static int least_legal_bound = 32767;
    int code = PMPI_Comm_get_attr(comm, comm_keyval, attribute_val, flag);
    if (is_planted("small_tag_bound") && comm_keyval == MPI_TAG_UB) {
        *(int **)attribute_val = &least_legal_bound;
    }
    return code;
}

/* Without barriers, messages arrive before their receives. */
int MPI_Barrier(MPI_Comm comm) {
    int rank, flag;
    PMPI_Comm_rank(comm, &rank);
    if (!is_planted("no_barrier")) {
        return PMPI_Barrier(comm);
    }
    return PMPI_Iprobe(rank, 0, comm, &flag, MPI_STATUS_IGNORE);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
    if (is_planted("no_barrier")) {
        PMPI_Probe(source, tag, comm, MPI_STATUS_IGNORE);
    }
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}
