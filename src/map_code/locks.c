/* The code of the C library's locks, and the code in which MPI's threads hold each other up. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "map_code/experiments.h"
#include "map_code/samples.h"

enum { ROUND = 256 };
static const double SECONDS_OF_A_KIND = 0.06;

typedef void (*work_t)(int thread);

static struct {
    work_t work;
    atomic_bool is_over;
    pthread_mutex_t mutex;
    pthread_spinlock_t spin_lock;
} contest = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* A launcher may have bound this rank to one CPU, on which its threads would never meet. */
static void *keep_working(void *unused) {
    cpu_set_t all, own;
    memset(&all, 0xff, sizeof all);
    if (sched_getaffinity(0, sizeof own, &own) == 0 && CPU_COUNT(&own) == 1) {
        CPU_XOR(&all, &all, &own);
        sched_setaffinity(0, sizeof all, &all);
    }
    while (!contest.is_over) {
        contest.work(1);
    }
    return unused;
}

static json_t *sample(work_t work, bool has_rival) {
    pthread_t rival;
    contest.work = work;
    contest.is_over = false;
    has_rival = has_rival && pthread_create(&rival, NULL, keep_working, NULL) == 0;
    int calls = 0;
    for (double end = MPI_Wtime() + SECONDS_OF_A_KIND; MPI_Wtime() < end; calls += ROUND) {
        mb_samples_switch(true);
        for (int i = 0; i < ROUND; i++) {
            work(0);
        }
        mb_samples_switch(false);
    }
    contest.is_over = true;
    if (has_rival) {
        pthread_join(rival, NULL);
    }
    return json_pack("{s:i, s:o}", "calls", calls, "samples", mb_samples_take());
}

static void take_mutex(int thread) {
    (void)thread;
    if (pthread_mutex_trylock(&contest.mutex) == 0) {
        pthread_mutex_unlock(&contest.mutex);
    }
    pthread_mutex_lock(&contest.mutex);
    pthread_mutex_unlock(&contest.mutex);
}

static void take_spin_lock(int thread) {
    (void)thread;
    pthread_spin_lock(&contest.spin_lock);
    pthread_spin_unlock(&contest.spin_lock);
}

json_t *mb_sample_plain_locks(void) {
    pthread_spin_init(&contest.spin_lock, PTHREAD_PROCESS_PRIVATE);
    json_t *runs = json_array();
    json_array_append_new(runs, sample(take_mutex, true));
    json_array_append_new(runs, sample(take_mutex, false));
    json_array_append_new(runs, sample(take_spin_lock, true));
    return runs;
}

static void send_to_self(int thread) {
    MPI_Request requests[2];
    int sent = 0, received;
    MPI_Irecv(&received, 1, MPI_INT, MB_SAMPLED_RANK, thread, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&sent, 1, MPI_INT, MB_SAMPLED_RANK, thread, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

json_t *mb_sample_sharing(void) {
    int level;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) {
        return json_null();
    }
    json_t *alone = sample(send_to_self, false);
    return json_pack("{s:o, s:o}", "alone", alone, "together", sample(send_to_self, true));
}
