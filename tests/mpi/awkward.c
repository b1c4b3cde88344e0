/*
 * Legal programs that a profiler can easily harm. Each prints "unharmed" on rank 0.
 *
 * Usage: awkward PATTERN
 */
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MANY = 4000, COMMUNICATORS = 10 };

static int rank;

static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
    }
}

/* As Python's subprocess does. The sleeps after it make the sampler look at its timer again. */
static bool start_child(void) {
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
            struct sigaction action;
            if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL) {
                signal(number, SIG_DFL);
                break;
            }
        }
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    wait(NULL);
    for (int i = 0; i < 20; i++) {
        usleep(rank == 1 ? 10000 : 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return true;
}

static bool wait_for_signals(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    compute(0.1);
    return sigtimedwait(&all, NULL, &(struct timespec){0}) == -1;
}

static bool free_type_in_use(void) {
    int values[4] = {0};
    MPI_Datatype type;
    MPI_Type_contiguous(4, MPI_INT, &type);
    MPI_Type_commit(&type);
#pragma omp parallel num_threads(2) firstprivate(type)
    if (omp_get_thread_num() == 0) {
        MPI_Recv(values, 1, type, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        usleep(500000);
        MPI_Type_free(&type);
        MPI_Send((int[4]){1}, 4, MPI_INT, rank, 0, MPI_COMM_WORLD);
    }
    return values[0] == 1;
}

/* A tool's wrapper whose frame has another size in each call. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
__attribute__((noinline)) int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *ignored) {
    (void)ignored;
    MPI_Status statuses[count];
    return PMPI_Waitall(count, requests, statuses);
}

static bool vary_frame(void) {
    static MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++) {
        requests[i] = MPI_REQUEST_NULL;
    }
    for (volatile int i = 0; i < 4; i++) {
        MPI_Waitall(i % 2 == 0 ? MANY : 1, requests, MPI_STATUSES_IGNORE);
    }
    return true;
}

static int free_inner(MPI_Comm comm, int key, void *inner, void *extra) {
    (void)comm, (void)key, (void)extra;
    return MPI_Comm_free(inner);
}

static bool free_in_callback(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    for (int i = 0; i < COMMUNICATORS; i++) {
        MPI_Comm outer, inner;
        MPI_Comm_dup(MPI_COMM_WORLD, &outer);
        MPI_Comm_dup(outer, &inner);
        MPI_Comm_set_attr(outer, key, &inner);
        MPI_Comm_free(&outer);
    }
    return true;
}

static bool get_errors_back(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return MPI_Send(&rank, 1, MPI_INT, MANY, 0, comm) != MPI_SUCCESS &&
           MPI_Send(&rank, 1, MPI_DATATYPE_NULL, rank, 0, comm) != MPI_SUCCESS &&
           MPI_Bcast(&rank, 1, MPI_DATATYPE_NULL, 0, comm) != MPI_SUCCESS;
}

#define PATTERN(name)                                                                              \
    { #name, name }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        bool (*run)(void);
    } patterns[] = {PATTERN(start_child), PATTERN(wait_for_signals), PATTERN(free_type_in_use),
                    PATTERN(vary_frame),  PATTERN(free_in_callback), PATTERN(get_errors_back)};
    int granted;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0 && patterns[i].run() && rank == 0) {
            puts("unharmed");
        }
    }
    return MPI_Finalize();
}
