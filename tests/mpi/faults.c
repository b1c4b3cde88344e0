/*
 * Preloaded under a benchmark, this plants the fault that FAULT names. Send faults hit only
 * messages of MPI_BYTE, which the harness never sends, and of FAULT_SIZE bytes where that is set.
 */
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "faults.h"
#include "matchbench/ucx_probe.h"

enum { FIRST_FILLER_TAG = 3 };

typedef struct {
    const void *buffer;
    int count;
    int target;
    int tag;
} send_t;

/* FP_Ipsend sends with its own duplicate of the type. */
static bool is_bytes(MPI_Datatype type) {
    int integers, addresses, types, combiner;
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return type == MPI_BYTE || combiner == MPI_COMBINER_DUP;
}

/* The second message of an application arrives, but without its contents. */
bool loses_message(MPI_Datatype type) {
    static atomic_int seen;
    return is_planted("lose_message") && (type == MPI_DOUBLE || type == MPI_BYTE) &&
           atomic_fetch_add(&seen, 1) == 1;
}

/*
 * Makes a ping-pong FAULT_PERCENT slower, whatever the machine's speed. The time since this rank's
 * last delay is a round trip and the peer's delay, and each rank adds half of what is wanted.
 */
static void slow_down(void) {
    static const double longest_round_trip = 1e-3;
    static double last;
    const char *percent = getenv("FAULT_PERCENT");
    double half = percent == NULL ? 0 : strtod(percent, NULL) / 200, now = PMPI_Wtime();
    double until = now - last < longest_round_trip ? now + (now - last) * half / (1 + half) : now;
    while (now < until) {
        now = PMPI_Wtime();
    }
    last = now;
}

/* What the UCX probe does when memory runs out, or a card takes over. */
static void stand_engine_down(void) {
    void *ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    mb_ucx_probe_t *probe = dlsym(ucx, MB_UCX_PROBE_SYMBOL);
    probe->why_no_engine = "planted";
}

static send_t damage(send_t send, MPI_Datatype type) {
    static atomic_int sends_seen;
    send.count = send.count > 0 && loses_message(type) ? 0 : send.count;
    send.tag ^= is_planted("swap_parts") && type == MPI_DOUBLE;
    send.count = is_planted("empty_datatype") && is_derived(type) ? 0 : send.count;
    const char *size = getenv("FAULT_SIZE");
    if (!is_bytes(type) || (size != NULL && strtol(size, NULL, 10) != send.count)) {
        return send;
    }
    bool is_third = atomic_fetch_add(&sends_seen, 1) == 2;
    if (is_planted("log_tags")) {
        fprintf(stderr, "tag %d\n", send.tag);
    } else if (is_planted("slow")) {
        slow_down();
    } else if (is_planted("corrupt") && is_third && send.count > 0) {
        static char *copy; /* kept, because the send may outlive this call */
        copy = malloc((size_t)send.count);
        memcpy(copy, send.buffer, (size_t)send.count);
        copy[send.count - 1] ^= 1;
        send.buffer = copy;
    } else if (is_planted("repeat") && is_third) {
        send.buffer = (const char *)send.buffer - send.count; /* the message before it */
    } else if (is_planted("shorten") && is_third) {
        send.count--;
    } else if (is_planted("drop") && is_third) {
        send.target = MPI_PROC_NULL;
    } else if (is_planted("engine_gives_way") && is_third) {
        stand_engine_down();
    } else if (is_planted("bad_rank") && is_third) {
        send.target = 1000;
    } else if (is_planted("swap_tags") && send.tag < 2) {
        send.tag ^= 1;
    }
    return send;
}

/* "slow_counting": the clock gains 1,000 s at each reading while the UCX probe counts searches. */
double MPI_Wtime(void) {
    static _Thread_local double gained;
    const mb_ucx_probe_t *probe =
        is_planted("slow_counting") ? dlsym(RTLD_DEFAULT, MB_UCX_PROBE_SYMBOL) : NULL;
    gained += probe != NULL && probe->by_context != NULL ? 1000 : 0;
    return PMPI_Wtime() + gained;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    send_t send = damage((send_t){buf, count, dest, tag}, datatype);
    return PMPI_Isend(send.buffer, send.count, datatype, send.target, send.tag, comm, request);
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    send_t send = damage((send_t){buf, count, dest, tag}, datatype);
    static bool has_strayed;
    if (is_planted("stray_message") && datatype == MPI_BYTE && !has_strayed) {
        has_strayed = true;
        PMPI_Send(NULL, 0, datatype, dest, FIRST_FILLER_TAG, comm);
    }
    return PMPI_Send(send.buffer, send.count, datatype, send.target, send.tag, comm);
}

int MPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
            MPI_Win win) {
    send_t send = damage((send_t){origin_addr, origin_count, target_rank, 0}, origin_datatype);
    int count = send.count == 0 ? 0 : (int)plant_in_transfer((size_t)target_count);
    return PMPI_Put(send.buffer, count, origin_datatype, target_rank, target_disp, count,
                    target_datatype, win);
}

static void spoil_collective(void *result, MPI_Datatype type) {
    bool is_measured = type == MPI_BYTE || type == MPI_UNSIGNED || type == MPI_UNSIGNED_CHAR;
    if (is_measured && is_planted("spoil_collective")) {
        *(unsigned char *)result ^= 1;
    }
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    int rank, code = PMPI_Bcast(buffer, count, datatype, root, comm);
    PMPI_Comm_rank(comm, &rank);
    if (rank != root) {
        spoil_collective(buffer, datatype);
    }
    return code;
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
    int code = PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    spoil_collective((char *)recvbuf + recvcount, recvtype);
    return code;
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
    int rank, code = PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm);
    PMPI_Comm_rank(comm, &rank);
    if (rank == root) {
        spoil_collective(recvbuf, datatype);
    }
    return code;
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
    int code = PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    spoil_collective((char *)recvbuf + recvcount, recvtype);
    return code;
}

int MPI_Neighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                          int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
    int code =
        PMPI_Neighbor_alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    char *first = recvbuf, *second = first + recvcount;
    spoil_collective(second, recvtype);
    if (is_planted("repeat_neighbour")) {
        memcpy(second, first, (size_t)recvcount);
    }
    for (int i = 0; is_planted("swap_neighbours") && i < recvcount; i++) {
        char kept = first[i];
        first[i] = second[i];
        second[i] = kept;
    }
    return code;
}

/* A result can be spoiled only once it is there, so the call is completed before it returns. */
static int spoil_when_complete(int code, MPI_Request *request, void *result, MPI_Datatype type) {
    if (is_planted("spoil_collective")) {
        PMPI_Wait(request, MPI_STATUS_IGNORE);
        spoil_collective(result, type);
    }
    return code;
}

int MPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request) {
    int rank, code = PMPI_Ibcast(buffer, count, datatype, root, comm, request);
    PMPI_Comm_rank(comm, &rank);
    return rank == root ? code : spoil_when_complete(code, request, buffer, datatype);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request) {
    int code = PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
    return spoil_when_complete(code, request, recvbuf, datatype);
}

int MPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request) {
    int code =
        PMPI_Ialltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request);
    return spoil_when_complete(code, request, (char *)recvbuf + recvcount, recvtype);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) {
    return PMPI_Ibarrier(is_planted("no_ibarrier") ? MPI_COMM_SELF : comm, request);
}

/* Unpacks a derived datatype wrongly. Its runs of bytes must have FAULT_SIZE each. */
int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
    int code = PMPI_Recv(buf, count, datatype, source, tag, comm, status);
    const char *size = getenv("FAULT_SIZE");
    if (size == NULL || !is_derived(datatype)) {
        return code;
    }
    MPI_Aint lower_bound, extent;
    PMPI_Type_get_true_extent(datatype, &lower_bound, &extent);
    size_t run = strtoul(size, NULL, 10);
    char *first = (char *)buf + lower_bound, *end = first + extent;
    if (is_planted("wrong_block")) {
        memcpy(end - run, first, run);
    } else if (is_planted("touch_gap")) {
        first[run] = first[run - 1];
    } else if (is_planted("overrun")) {
        *end = end[-1];
    }
    return code;
}

/* A message that nobody sent turns up for whoever looks for any. */
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status) {
    if (tag != MPI_ANY_TAG || !is_planted("extra_message")) {
        return PMPI_Iprobe(source, tag, comm, flag, status);
    }
    int rank;
    MPI_Request request;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Isend(NULL, 0, MPI_BYTE, rank, 0, comm, &request);
    PMPI_Request_free(&request);
    *flag = 1;
    return PMPI_Probe(source, tag, comm, status);
}

/* Wrong physics: neutrons from nowhere in mini_moc's six totals, and too few collisions. */
int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    int code = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    spoil_collective(recvbuf, datatype);
    if (datatype == MPI_DOUBLE && count == 6 && is_planted("extra_births")) {
        *(double *)recvbuf *= 1 + 1e-6;
    }
    return code;
}

double log(double x) {
    return log2(x) * M_LN2 * (is_planted("long_flights") ? 2 : 1);
}

#if MPI_VERSION >= 4
static struct {
    void *buffer;
    size_t bytes;
} first_partitioned;

int MPI_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest,
                   int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    if (first_partitioned.buffer == NULL && datatype == MPI_DOUBLE) {
        first_partitioned.buffer = buf;
        first_partitioned.bytes = (size_t)count * sizeof(double);
    }
    return PMPI_Precv_init(buf, partitions, count, datatype, dest, tag, comm, info, request);
}

/* Native partitions are out of a wrapper's reach on their way, so one is wiped as it lands. */
int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[]) {
    if (is_planted("pauses")) {
        usleep(2000); /* as if another process had taken the CPU */
    }
    int code = PMPI_Waitall(count, array_of_requests, array_of_statuses);
    if (first_partitioned.buffer != NULL && loses_message(MPI_DOUBLE)) {
        memset(first_partitioned.buffer, 0, first_partitioned.bytes);
    }
    return code;
}
#endif

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    int level = is_planted("serialized") ? MPI_THREAD_SERIALIZED
                : is_planted("funneled") ? MPI_THREAD_FUNNELED
                                         : required;
    return PMPI_Init_thread(argc, argv, level, provided);
}

/* A probe that miscounts: one variable, named when its handle was bound, reads one too high. */
static MPI_T_pvar_handle miscounted;
static bool is_next_miscounted;

int MPI_T_pvar_get_index(const char *name, int var_class, int *pvar_index) {
    is_next_miscounted = (is_planted("extra_item") && strstr(name, "posted_hit_items")) ||
                         (is_planted("extra_search") && strstr(name, "posted_hit_depth_histogram"));
    return PMPI_T_pvar_get_index(name, var_class, pvar_index);
}

int MPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                            MPI_T_pvar_handle *handle, int *count) {
    int code = PMPI_T_pvar_handle_alloc(session, pvar_index, obj_handle, handle, count);
    miscounted = is_next_miscounted ? *handle : miscounted;
    return code;
}

int MPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf) {
    int code = PMPI_T_pvar_read(session, handle, buf);
    if (handle == miscounted) {
        ++*(unsigned long long *)buf;
    }
    return code;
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
