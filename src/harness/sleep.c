#include "harness/sleep.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "harness/common/job.h"

enum { POLL_NS = 2000000, WAKE_TAG = 32000, OPENMP_PAUSE_SOFT = 1, NAME_SIZE = 64 };

static struct {
    sem_t *semaphore; /* of this host; NULL where it could not be shared, and then all poll */
    int neighbours;   /* that this rank wakes */
    int polls;        /* whether this rank waits for a message from rank 0 */
    int *who_polls;   /* on rank 0: that flag of every rank */
} sleeping;

static double read_clock(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static sem_t *share_semaphore(bool is_first) {
    char name[NAME_SIZE] = "";
    sem_t *semaphore = SEM_FAILED;
    if (is_first) {
        snprintf(name, sizeof name, "/matchbench-%ld-%.6f", (long)getpid(),
                 read_clock(CLOCK_REALTIME));
        semaphore = sem_open(name, O_CREAT | O_EXCL, 0600, 0);
    }
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, mb_job.host);
    if (!is_first) {
        semaphore = sem_open(name, 0);
    }
    bool all_have_it = mb_job_sum_on_host(semaphore == SEM_FAILED) == 0;
    if (semaphore != SEM_FAILED && is_first) {
        sem_unlink(name);
    }
    if (semaphore != SEM_FAILED && !all_have_it) {
        sem_close(semaphore);
    }
    return all_have_it ? semaphore : NULL;
}

void mb_sleep_open(void) {
    if (!mb_job.started) {
        return;
    }
    int rank_on_host, ranks_on_host;
    MPI_Comm_rank(mb_job.host, &rank_on_host);
    MPI_Comm_size(mb_job.host, &ranks_on_host);
    sleeping.semaphore = share_semaphore(rank_on_host == 0);
    sleeping.neighbours = sleeping.semaphore != NULL && rank_on_host == 0 ? ranks_on_host - 1 : 0;
    sleeping.polls = mb_job.rank != 0 && (sleeping.semaphore == NULL || rank_on_host == 0);
    if (mb_job.rank == 0) {
        sleeping.who_polls = calloc((size_t)mb_job.ranks, sizeof *sleeping.who_polls);
        if (sleeping.who_polls == NULL) {
            mb_abandon(MB_FAILED, "out of memory");
        }
    }
    MPI_Gather(&sleeping.polls, 1, MPI_INT, sleeping.who_polls, 1, MPI_INT, 0, mb_job.control);
}

void mb_sleep_close(void) {
    if (sleeping.semaphore != NULL) {
        sem_close(sleeping.semaphore);
    }
    free(sleeping.who_polls);
}

/* Idle OpenMP threads spin for a while. Runtimes before OpenMP 5.0 cannot be told to stop. */
static void pause_openmp(void) {
    int (*pause_all)(int);
    *(void **)&pause_all = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
    if (pause_all != NULL) {
        pause_all(OPENMP_PAUSE_SOFT);
    }
}

static void wait_for_waking(void) {
    if (!sleeping.polls) {
        while (sem_wait(sleeping.semaphore) != 0 && errno == EINTR) {
        }
        return;
    }
    for (int has_come = 0; !has_come;) {
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
        MPI_Iprobe(0, WAKE_TAG, mb_job.control, &has_come, MPI_STATUS_IGNORE);
    }
    MPI_Recv(NULL, 0, MPI_CHAR, 0, WAKE_TAG, mb_job.control, MPI_STATUS_IGNORE);
}

static void wake_others(void) {
    for (int i = 0; i < sleeping.neighbours; i++) {
        sem_post(sleeping.semaphore);
    }
    for (int rank = 1; sleeping.who_polls != NULL && rank < mb_job.ranks; rank++) {
        if (sleeping.who_polls[rank]) {
            MPI_Send(NULL, 0, MPI_CHAR, rank, WAKE_TAG, mb_job.control);
        }
    }
}

/* `size` is 0 at the end of the input, and on every rank but the first. */
static char *share_line(char *line, uint64_t size) {
    size = mb_job_max(size);
    if (size == 0) {
        free(line);
        return NULL;
    }
    line = mb_job.rank == 0 ? line : malloc(size);
    if (line == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    if (mb_job.started) {
        MPI_Bcast(line, (int)size, MPI_CHAR, 0, mb_job.control);
    }
    return line;
}

char *mb_sleep_until_line(mb_sleep_t *slept) {
    pause_openmp();
    double began = read_clock(CLOCK_MONOTONIC), cpu_began = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = -1;
    if (mb_job.rank == 0) {
        length = getline(&line, &capacity, stdin);
    } else {
        wait_for_waking();
    }
    slept->seconds = read_clock(CLOCK_MONOTONIC) - began;
    double cpu_seconds = read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_began;
    wake_others();
    slept->cpu_seconds = 1e-9 * (double)mb_job_max((uint64_t)(1e9 * cpu_seconds));
    return share_line(line, (uint64_t)(length + 1));
}
