/*
 * Counts and times a thread's calls.
 *
 * Reading a fine clock twice would cost more than a short call takes. So a site that is called very
 * often is timed on the kernel's coarse clock, which stands still between ticks. A call then takes
 * either no time or a whole tick, and the sum over many calls is right on average. Even that
 * would double the cost of a poll. A poll never sleeps, so while the only thread is being sampled
 * at every tick, a busy poll's samples stand for its time.
 */
#ifndef MB_PROBE_PMPI_CALLS_H
#define MB_PROBE_PMPI_CALLS_H

#include "probe/pmpi/sites.h"

/* Small enough to be passed in registers. */
typedef struct {
    mb_thread_t *thread; /* NULL for a call that is only passed on */
    mb_site_t *site;
} mb_call_in_progress_t;

/* The parts of entering and leaving that are seldom needed. */
mb_call_in_progress_t mb_call_find_site(mb_function_id_t function, mb_return_t from);
void mb_call_review_timing(const mb_thread_t *thread, mb_site_t *site);
void mb_call_count_ticks(mb_thread_t *thread, mb_site_t *site, uint64_t now_tick_ns);
void mb_call_resume_outer(mb_thread_t *thread);

void mb_call_trace_entry(mb_thread_t *thread, mb_manner_t manner);
void mb_call_trace_exit(mb_thread_t *thread, mb_manner_t manner);

MB_INLINE void mb_call_start_clocks(mb_thread_t *thread, mb_site_t *site) {
    thread->record->latest_site = site->record->number;
    thread->record->calls++;
    if (site->timing == MB_TIMED_BY_SAMPLES) {
        atomic_store_explicit(&thread->site, site, memory_order_release);
        return;
    }
    atomic_store_explicit(&thread->samples_in_call, 0, memory_order_relaxed);
    thread->entered_ns =
        MB_SELDOM(site->timing == MB_TIMED_EXACTLY) ? mb_clock_read_monotonic() : 0;
    thread->record->entered_tick_ns = mb_read_tick_ns();
    thread->record->site = site->record->number;
    atomic_store_explicit(&thread->site, site, memory_order_release);
}

MB_INLINE void mb_call_stop_clocks(mb_thread_t *thread, mb_site_t *site) {
    atomic_store_explicit(&thread->site, NULL, memory_order_release);
    if (site->timing == MB_TIMED_BY_SAMPLES) {
        return;
    }
    uint64_t now_tick_ns = mb_read_tick_ns();
    thread->record->site = 0;
    thread->record->advances += site->is_advance;
    if (MB_SELDOM(thread->entered_ns != 0)) {
        site->record->timed_ns += mb_clock_read_monotonic() - thread->entered_ns;
    }
    if (MB_SELDOM(now_tick_ns != thread->record->entered_tick_ns)) {
        mb_call_count_ticks(thread, site, now_tick_ns);
    }
}

/* False for a call that is not the program's: MPI's own, another tool's, or ours. */
MB_INLINE bool mb_call_enter(mb_call_in_progress_t *call, mb_function_id_t function,
                             mb_return_t from) {
    mb_thread_t *thread = mb_thread;
    mb_site_t *site = thread == NULL ? NULL : *mb_sites_find_recent(thread, from.address);
    *call = (mb_call_in_progress_t){thread, site};
    if (MB_SELDOM(site == NULL || site->address != from.address || site->function != function ||
                  site->record == NULL || thread->site != NULL || !mb_pmpi.is_recording)) {
        *call = mb_call_find_site(function, from);
        if (call->thread == NULL) {
            return false;
        }
    }
    if (MB_SELDOM(call->site->calls_until_review-- == 0)) {
        mb_call_review_timing(call->thread, call->site);
    }
    call->site->record->calls++;
    mb_call_start_clocks(call->thread, call->site);
    if (MB_SELDOM(mb_pmpi.trace != NULL)) {
        mb_call_trace_entry(call->thread, mb_functions[function].manner);
    }
    return true;
}

MB_INLINE void mb_call_leave(const mb_call_in_progress_t *ended) {
    mb_call_in_progress_t call = *ended;
    if (call.thread == NULL) {
        return;
    }
    if (MB_SELDOM(mb_pmpi.trace != NULL)) {
        mb_call_trace_exit(call.thread, mb_functions[call.site->function].manner);
    }
    mb_call_stop_clocks(call.thread, call.site);
    if (MB_SELDOM(call.thread->outer_count > 0)) {
        mb_call_resume_outer(call.thread);
    }
}

/* For a call that is left with its scope, even where an exception passes through it. */
#define MB_UNTIL_END_OF_SCOPE __attribute__((cleanup(mb_call_leave)))

#endif
