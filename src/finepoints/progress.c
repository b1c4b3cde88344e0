#include <pthread.h>
#include <time.h>

#include "finepoints/meeting.h"
#include "finepoints/progress.h"
#include "finepoints/rounds.h"

enum { LONGEST_NAP_NS = 1000000, SHORTEST_NAP_NS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The channels whose transfers ready calls have left to the lock's holder, newest first. */
static _Atomic(fp_channel_t *) line;
static TAILQ_HEAD(, fp_wire) wires = TAILQ_HEAD_INITIALIZER(wires);
static int thread_level;
static pthread_t main_thread;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t called;
    pthread_t thread;
    bool exists, is_wanted, must_stop;
    bool is_at_work; /* under the library's lock, unlike the rest */
} helper = {.lock = PTHREAD_MUTEX_INITIALIZER, .called = PTHREAD_COND_INITIALIZER};

/* Below MPI_THREAD_SERIALIZED only the main thread gets here, since this is an MPI call. */
void fp_progress_start(void) {
    MPI_Query_thread(&thread_level);
    main_thread = pthread_self();
}

bool fp_may_call_mpi(void) {
    return thread_level >= MPI_THREAD_SERIALIZED || pthread_equal(pthread_self(), main_thread);
}

int fp_channel_raise(const fp_channel_t *channel, int error) {
    if (error == MPI_SUCCESS || !fp_may_call_mpi()) {
        return error;
    }
    return fp_raise(channel->comm != NULL ? channel->comm->user : channel->user_comm, error);
}

void fp_progress_add_wire(fp_wire_t *wire) {
    TAILQ_INSERT_TAIL(&wires, wire, among_all);
}

void fp_progress_remove_wire(fp_wire_t *wire) {
    TAILQ_REMOVE(&wires, wire, among_all);
}

fp_wire_t *fp_progress_first_wire(void) {
    return TAILQ_FIRST(&wires);
}

void fp_join_line(fp_channel_t *channel) {
    if (!atomic_exchange(&channel->sender.is_in_line, true)) {
        fp_channel_t *newest = atomic_load(&line);
        do {
            channel->sender.next_in_line = newest;
        } while (!atomic_compare_exchange_weak(&line, &newest, channel));
    }
}

/* Oldest first, which is the order in which the receivers are likely to expect them. */
void fp_serve_line(void) {
    fp_channel_t *oldest = NULL;
    for (fp_channel_t *next = atomic_load(&line) == NULL ? NULL : atomic_exchange(&line, NULL);
         next != NULL;) {
        fp_channel_t *channel = next;
        next = channel->sender.next_in_line;
        channel->sender.next_in_line = oldest;
        oldest = channel;
    }
    while (oldest != NULL) {
        fp_channel_t *channel = oldest;
        oldest = channel->sender.next_in_line;
        atomic_store(&channel->sender.is_in_line, false);
        if (!channel->has_met) {
            fp_meeting_poll(channel->comm->wire);
        }
        fp_channel_advance(channel);
    }
}

void fp_make_progress(void) {
    fp_wire_t *wire;
    TAILQ_FOREACH(wire, &wires, among_all) {
        fp_meeting_poll(wire);
    }
    fp_serve_line();
    fp_advance_watched();
}

static bool needs_helper(void) {
    return fp_is_any_watched() || fp_meeting_owes_offers();
}

static void call_helper(void);

void fp_lock(void) {
    pthread_mutex_lock(&lock);
}

/*
 * A ready call joins the line and then tries the lock; this frees the lock and then looks at the
 * line. The fence keeps both orders, so one of the two threads is sure to serve it.
 */
void fp_unlock(void) {
    do {
        if (fp_may_call_mpi()) {
            fp_serve_line();
        }
        if (thread_level == MPI_THREAD_MULTIPLE && !helper.is_at_work && needs_helper()) {
            helper.is_at_work = true;
            call_helper();
        }
        pthread_mutex_unlock(&lock);
        atomic_thread_fence(memory_order_seq_cst);
    } while (fp_may_call_mpi() && atomic_load(&line) != NULL && pthread_mutex_trylock(&lock) == 0);
}

void fp_try_to_serve_line(void) {
    if (atomic_load(&line) != NULL && fp_may_call_mpi() && pthread_mutex_trylock(&lock) == 0) {
        fp_unlock();
    }
}

/* How long until it should look again, or 0 where nothing needs it. */
static uint64_t help_once(void) {
    fp_lock();
    fp_make_progress();
    helper.is_at_work = needs_helper();
    uint64_t nap_ns = fp_find_shortest_timeout_ns() / 2;
    nap_ns = nap_ns > LONGEST_NAP_NS ? LONGEST_NAP_NS : nap_ns;
    nap_ns = !helper.is_at_work ? 0 : nap_ns < SHORTEST_NAP_NS ? SHORTEST_NAP_NS : nap_ns;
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

static void call_helper(void) {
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
