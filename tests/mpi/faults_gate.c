/*
 * Preloaded on one side of an upgrade, this makes a sound MPI into a worse one. FAULT names the
 * plants, with commas between them.
 *
 *     stall               rank 0 sleeps 50 ms in every 10,000 sends
 *     finalize-crash      a segmentation fault in MPI_Finalize
 *     flaky-init          one start in four fails
 *     slow-init           a start takes 1 s longer
 *     memory              each rank touches 1 GiB as it starts, or FAULT_MIB
 *     bimodal             in one launch of four, each send of rank 0 takes 5 us longer
 *     slow-allreduce      an allreduce of 1 MiB or more takes three times as long
 *     slow-datatype       so does rank 0's send of a derived datatype
 *     reorder             MPI_ANY_TAG takes the highest tag that waits, and not the oldest message
 *     no-thread-multiple  MPI_THREAD_SERIALIZED is the most that is granted
 *
 * Chance picks the one in four. Where FAULT_STARTS names a file, it is every fourth start instead,
 * and the file gains a byte for each.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "faults.h"

enum { SENDS_FOR_EACH_STALL = 10000, STALL_MICROSECONDS = 50000, UNLUCKY_ONE_IN = 4 };
enum { MIB = 1 << 20, USUAL_MIB = 1024, SLOWDOWN = 3, HIGHEST_REORDERED_TAG = 15 };
#define SLOW_LAUNCH_SECONDS 5e-6

/* Read once, because a search of the environment in every send would be a regression itself. */
static struct { bool stall, slow_launch, slow_allreduce, slow_datatype, reorder; } planted;

static atomic_uint sends_seen;

static _Noreturn void fail_to_start(const char *why) {
    fprintf(stderr, "MPI_Init: %s\n", why);
    exit(EXIT_FAILURE);
}

static unsigned draw_below(unsigned bound) {
    unsigned value;
    if (getrandom(&value, sizeof value, 0) != sizeof value) {
        fail_to_start("the fault library got no random number");
    }
    return value % bound;
}

static bool is_unlucky_start(void) {
    const char *path = getenv("FAULT_STARTS");
    if (path == NULL) {
        return draw_below(UNLUCKY_ONE_IN) == 0;
    }
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    if (file < 0 || write(file, ".", 1) != 1) {
        fail_to_start("the fault library cannot write to FAULT_STARTS");
    }
    off_t starts = lseek(file, 0, SEEK_CUR);
    close(file);
    return starts % UNLUCKY_ONE_IN == 0;
}

static void hoard_memory(void) {
    static char *volatile hoard; /* volatile, or the compiler would drop the unread writes */
    const char *mib = getenv("FAULT_MIB");
    size_t bytes = (mib == NULL ? USUAL_MIB : strtoul(mib, NULL, 10)) * MIB;
    hoard = malloc(bytes);
    if (hoard == NULL) {
        fail_to_start("the fault library is out of memory");
    }
    memset(hoard, 1, bytes);
}

/* After the real start: MPICH's launcher lets the others wait for a rank that ends before it. */
static void plant_at_start(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    bool is_first_rank = rank == 0;
    bool is_unlucky =
        is_first_rank && (is_planted("flaky-init") || is_planted("bimodal")) && is_unlucky_start();
    if (is_unlucky && is_planted("flaky-init")) {
        fail_to_start("planted failure");
    }
    if (is_planted("slow-init")) {
        sleep(1);
    }
    if (is_planted("memory")) {
        hoard_memory();
    }
    planted.stall = is_first_rank && is_planted("stall");
    planted.slow_launch = is_unlucky && is_planted("bimodal");
    planted.slow_allreduce = is_planted("slow-allreduce");
    /* A send waits for its peer, so delays on both ranks would feed each other without end. */
    planted.slow_datatype = is_first_rank && is_planted("slow-datatype");
    planted.reorder = is_planted("reorder");
    sends_seen = draw_below(SENDS_FOR_EACH_STALL); /* so that a short launch may stall too */
}

int MPI_Init(int *argc, char ***argv) {
    int code = PMPI_Init(argc, argv);
    plant_at_start();
    return code;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    int code = PMPI_Init_thread(argc, argv, required, provided);
    plant_at_start();
    if (is_planted("no-thread-multiple") && *provided > MPI_THREAD_SERIALIZED) {
        *provided = MPI_THREAD_SERIALIZED;
    }
    return code;
}

int MPI_Finalize(void) {
    if (is_planted("finalize-crash")) {
        raise(SIGSEGV);
    }
    return PMPI_Finalize();
}

static void spin_until(double end) {
    while (PMPI_Wtime() < end) {
    }
}

/* A call that is to be slow, with the time at which it began. */
typedef struct {
    bool is_slow;
    double began;
} call_t;

static call_t begin_call(bool is_slow) {
    return (call_t){is_slow, is_slow ? PMPI_Wtime() : 0};
}

static int end_call(call_t call, int code) {
    if (call.is_slow) {
        spin_until(call.began + SLOWDOWN * (PMPI_Wtime() - call.began));
    }
    return code;
}

static call_t begin_send(MPI_Datatype type) {
    if (planted.stall && atomic_fetch_add(&sends_seen, 1) % SENDS_FOR_EACH_STALL == 0) {
        usleep(STALL_MICROSECONDS);
    }
    if (planted.slow_launch) {
        spin_until(PMPI_Wtime() + SLOW_LAUNCH_SECONDS);
    }
    return begin_call(planted.slow_datatype && is_derived(type));
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    call_t call = begin_send(datatype);
    return end_call(call, PMPI_Send(buf, count, datatype, dest, tag, comm));
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    call_t call = begin_send(datatype);
    return end_call(call, PMPI_Isend(buf, count, datatype, dest, tag, comm, request));
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    int size = 0;
    if (planted.slow_allreduce) {
        PMPI_Type_size(datatype, &size);
    }
    call_t call = begin_call((long long)count * size >= MIB);
    return end_call(call, PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm));
}

/* As a library would that keeps a queue for each tag, and forgets which message came first. */
static int choose_tag(int source, int tag, MPI_Comm comm) {
    if (!planted.reorder || tag != MPI_ANY_TAG) {
        return tag;
    }
    for (int tried = HIGHEST_REORDERED_TAG; tried >= 0; tried--) {
        int is_waiting;
        PMPI_Iprobe(source, tried, comm, &is_waiting, MPI_STATUS_IGNORE);
        if (is_waiting) {
            return tried;
        }
    }
    return tag;
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
    return PMPI_Recv(buf, count, datatype, source, choose_tag(source, tag, comm), comm, status);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return PMPI_Irecv(buf, count, datatype, source, choose_tag(source, tag, comm), comm, request);
}
