/* The lock, who may call MPI, and the helper thread that works while the program does not call. */
#include <pthread.h>
#include <time.h>

#include "finepoints/internal.h"

enum { LONGEST_NAP_NS = 1000000, SHORTEST_NAP_NS = 20000, NS_PER_SECOND = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* A ready call found the lock taken, and left its transfer to the holder. */
static atomic_bool work_left;
static int thread_level;
static pthread_t main_thread;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t called;
    pthread_t thread;
    bool exists, is_wanted, must_stop;
} helper = {.lock = PTHREAD_MUTEX_INITIALIZER, .called = PTHREAD_COND_INITIALIZER};

uint64_t fp_read_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Below MPI_THREAD_SERIALIZED only the main thread gets here, since this is an MPI call. */
void fp_progress_start(void) {
    MPI_Query_thread(&thread_level);
    main_thread = pthread_self();
}

bool fp_may_call_mpi(void) {
    return thread_level >= MPI_THREAD_SERIALIZED || pthread_equal(pthread_self(), main_thread);
}

void fp_advance_all(void) {
    for (fp_channel_t *channel = fp_registry_first(); channel != NULL; channel = channel->next) {
        fp_channel_advance(channel);
    }
}

void fp_lock(void) {
    pthread_mutex_lock(&lock);
}

void fp_unlock(void) {
    do {
        if (fp_may_call_mpi() && atomic_load(&work_left) && atomic_exchange(&work_left, false)) {
            fp_advance_all();
        }
        pthread_mutex_unlock(&lock);
        atomic_thread_fence(memory_order_seq_cst);
    } while (fp_may_call_mpi() && atomic_load(&work_left) && pthread_mutex_trylock(&lock) == 0);
}

void fp_trigger(fp_channel_t *channel) {
    if (fp_may_call_mpi() && pthread_mutex_trylock(&lock) == 0) {
        /* The round may have ended already, and another thread may have freed the request. */
        for (fp_channel_t *live = fp_registry_first(); live != NULL; live = live->next) {
            if (live == channel) {
                fp_channel_advance(live);
            }
        }
        fp_unlock();
        return;
    }
    atomic_store(&work_left, true);
    if (fp_may_call_mpi() && pthread_mutex_trylock(&lock) == 0) {
        fp_unlock();
    }
}

/* How long until it should look again, or 0 where nothing needs it. */
static uint64_t help_once(void) {
    uint64_t nap_ns = 0;
    fp_lock();
    for (fp_channel_t *channel = fp_registry_first(); channel != NULL; channel = channel->next) {
        if (fp_channel_needs_helper(channel)) {
            fp_channel_advance(channel);
        }
        if (fp_channel_needs_helper(channel)) {
            uint64_t half_timeout = channel->sender.timeout_ns / 2;
            uint64_t wanted =
                half_timeout > 0 && half_timeout < LONGEST_NAP_NS ? half_timeout : LONGEST_NAP_NS;
            wanted = wanted < SHORTEST_NAP_NS ? SHORTEST_NAP_NS : wanted;
            nap_ns = nap_ns == 0 || wanted < nap_ns ? wanted : nap_ns;
        }
    }
    fp_unlock();
    return nap_ns;
}

static bool await_call(bool is_busy) {
    pthread_mutex_lock(&helper.lock);
    while (!is_busy && !helper.is_wanted && !helper.must_stop) {
        pthread_cond_wait(&helper.called, &helper.lock);
    }
    helper.is_wanted = false;
    bool goes_on = !helper.must_stop;
    pthread_mutex_unlock(&helper.lock);
    return goes_on;
}

static void *help(void *unused) {
    (void)unused;
    uint64_t nap_ns = 0;
    while (await_call(nap_ns > 0)) {
        /* First a nap, in which the program's own calls usually finish the work. */
        nanosleep(&(struct timespec){0, nap_ns > 0 ? (long)nap_ns : SHORTEST_NAP_NS}, NULL);
        nap_ns = help_once();
    }
    return NULL;
}

void fp_call_helper(void) {
    if (thread_level < MPI_THREAD_MULTIPLE) {
        return;
    }
    pthread_mutex_lock(&helper.lock);
    if (!helper.exists && !helper.must_stop) {
        helper.exists = pthread_create(&helper.thread, NULL, help, NULL) == 0;
    }
    helper.is_wanted = true;
    pthread_cond_signal(&helper.called);
    pthread_mutex_unlock(&helper.lock);
}

void fp_progress_stop(void) {
    pthread_mutex_lock(&helper.lock);
    helper.must_stop = true;
    pthread_cond_signal(&helper.called);
    pthread_mutex_unlock(&helper.lock);
    if (helper.exists) {
        pthread_join(helper.thread, NULL);
    }
}
