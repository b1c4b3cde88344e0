#include "harness/watchdog.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "core/launcher.h"
#include "harness/common/job.h"

enum { POLL_NS = 250000000, NS_PER_SECOND = 1000000000, PHASE_SECONDS = 120, GRACE_SECONDS = 10 };

atomic_bool mb_progress_made;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t stop_requested;
    pthread_t thread;
    bool running;
    double timeout;
    const char *phase;
    bool is_reporter;
} watchdog = {.lock = PTHREAD_MUTEX_INITIALIZER, .phase = "start-up"};

static double find_limit(void) {
    double limit =
        watchdog.phase == NULL ? watchdog.timeout : fmax(watchdog.timeout, PHASE_SECONDS);
    /* The other ranks speak only if rank 0 itself has been stopped or lost. */
    return watchdog.is_reporter ? limit : 2 * limit + GRACE_SECONDS;
}

static void *watch(void *unused) {
    (void)unused;
    /* Counted in polls, so that a job that was suspended is not blamed for the time. */
    double idle_seconds = 0;
    pthread_mutex_lock(&watchdog.lock);
    while (watchdog.running && idle_seconds < find_limit()) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + POLL_NS) / NS_PER_SECOND;
        until.tv_nsec = (until.tv_nsec + POLL_NS) % NS_PER_SECOND;
        pthread_cond_timedwait(&watchdog.stop_requested, &watchdog.lock, &until);
        bool progressed = atomic_exchange(&mb_progress_made, false);
        idle_seconds = progressed ? 0 : idle_seconds + (double)POLL_NS / NS_PER_SECOND;
    }
    if (watchdog.running) {
        mb_error_t error;
        mb_error_set(&error, "no progress for %g s%s%s (--timeout)", find_limit(),
                     watchdog.phase == NULL ? "" : " during ",
                     watchdog.phase == NULL ? "" : watchdog.phase);
        mb_abandon(MB_TIMEOUT, error.message);
    }
    pthread_mutex_unlock(&watchdog.lock);
    return NULL;
}

mb_status_t mb_watchdog_start(double timeout_seconds, mb_error_t *error) {
    if (timeout_seconds == 0) {
        return MB_OK;
    }
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&watchdog.stop_requested, &monotonic);
    pthread_condattr_destroy(&monotonic);
    watchdog.timeout = timeout_seconds;
    watchdog.is_reporter = mb_launcher_read().rank == 0;
    watchdog.running = true;
    int code = pthread_create(&watchdog.thread, NULL, watch, NULL);
    if (code != 0) {
        watchdog.running = false;
        return MB_FAIL(error, MB_UNSUPPORTED, "cannot start the watchdog thread: %s",
                       strerror(code));
    }
    return MB_OK;
}

void mb_watchdog_enter_phase(const char *name) {
    pthread_mutex_lock(&watchdog.lock);
    watchdog.phase = name;
    watchdog.is_reporter = mb_job.rank == 0;
    mb_note_progress();
    pthread_mutex_unlock(&watchdog.lock);
}

void mb_watchdog_stop(void) {
    pthread_mutex_lock(&watchdog.lock);
    bool was_running = watchdog.running;
    watchdog.running = false;
    pthread_mutex_unlock(&watchdog.lock);
    if (was_running) {
        pthread_cond_signal(&watchdog.stop_requested);
        pthread_join(watchdog.thread, NULL);
        pthread_cond_destroy(&watchdog.stop_requested);
    }
}
