/* The lock, and the time that a process spends in MPI. */
#include "probe/pmpi/pmpi.h"

#include <pthread.h>

#include "probe/pmpi/quick_clock.h"
#include "probe/store.h"

enum { CALLS_BETWEEN_SIGNS_OF_LIFE = 256, SHORTEST_WAIT_NS = 10000 };

mb_pmpi_process_t mb_pmpi;
_Thread_local __attribute__((tls_model("initial-exec"))) mb_pmpi_call_t mb_pmpi_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int threads_inside, threads_looking;
    uint64_t inside_since_ns, looked_ns, calls;
    mb_quick_clock_t clock;
} activity;

void mb_pmpi_lock(void) {
    if (mb_pmpi.is_threaded) {
        pthread_mutex_lock(&lock);
    }
}

void mb_pmpi_unlock(void) {
    if (activity.calls++ % CALLS_BETWEEN_SIGNS_OF_LIFE == 0) {
        mb_profile_note_time();
    }
    if (mb_pmpi.is_threaded) {
        pthread_mutex_unlock(&lock);
    }
}

uint64_t mb_pmpi_read_time(void) {
    return mb_pmpi.trace == NULL ? 0 : mb_quick_clock_read(&activity.clock);
}

void mb_pmpi_enter(mb_looking_t looking, const void *return_address) {
    mb_pmpi_call = (mb_pmpi_call_t){.is_inside = true, .return_address = return_address};
    if (mb_pmpi.trace == NULL) {
        return;
    }
    mb_pmpi_lock();
    uint64_t now = mb_quick_clock_read(&activity.clock);
    mb_pmpi_call.entered_ns = mb_pmpi.trace->ended_ns = now;
    mb_pmpi_call.looked_ns = activity.threads_looking > 0 ? now : activity.looked_ns;
    activity.threads_looking += looking == MB_LOOKS;
    if (activity.threads_inside++ == 0) {
        activity.inside_since_ns = now;
    }
    mb_pmpi_unlock();
}

void mb_pmpi_leave(mb_looking_t looking) {
    mb_pmpi_call.is_inside = false;
    if (mb_pmpi_call.entered_ns == 0) {
        return;
    }
    mb_pmpi_lock();
    uint64_t now = mb_pmpi.trace->ended_ns = mb_quick_clock_read(&activity.clock);
    bool has_waited = now - mb_pmpi_call.entered_ns >= SHORTEST_WAIT_NS;
    if (looking == MB_LOOKS || (looking == MB_LOOKS_IF_IT_WAITS && has_waited)) {
        activity.looked_ns = now;
    }
    activity.threads_looking -= looking == MB_LOOKS;
    if (--activity.threads_inside == 0) {
        mb_pmpi.trace->in_mpi_ns += now - activity.inside_since_ns;
    }
    mb_pmpi_unlock();
}

__attribute__((visibility("default"))) void matchbench_mark_count(bool begins) {
    mb_pmpi_lock();
    mb_calls_add((mb_call_t){.time_ns = activity.looked_ns,
                             .kind = begins ? MB_CALL_BEGIN_COUNT : MB_CALL_END_COUNT});
    mb_pmpi_unlock();
}

void mb_pmpi_begin_trace(mb_calls_header_t *trace) {
    trace->started_ns = trace->ended_ns = activity.looked_ns = mb_quick_clock_read(&activity.clock);
    mb_pmpi.trace = trace;
}
