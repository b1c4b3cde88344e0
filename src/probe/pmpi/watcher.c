#include "probe/pmpi/watcher.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "probe/pmpi/pmpi.h"
#include "probe/store.h"

enum { PERIOD_NS = 100000000 };

static _Atomic uintptr_t generation; /* changes when a watcher is to end */
static pid_t watched_process;

static void look_at(mb_thread_t *thread, uint64_t now) {
    mb_thread_record_t *record = thread->record;
    uint64_t calls = __atomic_load_n(&record->calls, __ATOMIC_RELAXED);
    uint64_t advances = __atomic_load_n(&record->advances, __ATOMIC_RELAXED);
    if (calls != thread->watched.calls) {
        record->called_ns = now;
    }
    if (advances != thread->watched.advances) {
        uint64_t pause = now > record->advanced_ns ? now - record->advanced_ns : 0;
        record->longest_pause_ns =
            pause > record->longest_pause_ns ? pause : record->longest_pause_ns;
        record->advanced_ns = now;
    }
    thread->watched.calls = calls;
    thread->watched.advances = advances;
}

static void *watch(void *own_generation) {
    while (generation == (uintptr_t)own_generation) {
        uint64_t now = mb_clock_read_monotonic();
        for (mb_thread_t *thread = mb_pmpi.newest_thread; thread != NULL; thread = thread->older) {
            look_at(thread, now);
        }
        mb_pmpi_note_life(now);
        nanosleep(&(struct timespec){.tv_nsec = PERIOD_NS}, NULL);
    }
    return NULL;
}

/* With all signals blocked, so that it takes none of the program's. */
void mb_watcher_start(void) {
    watched_process = getpid();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t watcher;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the argument is only a number */
    if (pthread_create(&watcher, NULL, watch, (void *)++generation) == 0) {
        pthread_detach(watcher);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void mb_watcher_stop(void) {
    generation++;
}

/* A child of fork shares the file, and its exit is not the rank's. */
__attribute__((destructor)) static void note_exit(void) {
    if (getpid() == watched_process) {
        mb_pmpi.times->has_exited = true;
        mb_pmpi_note_life(mb_clock_read_monotonic());
    }
}
