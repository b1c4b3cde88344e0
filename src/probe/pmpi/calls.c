#include "probe/pmpi/calls.h"

#include "probe/callers.h"
#include "probe/pmpi/sampler.h"
#include "probe/pmpi/threads.h"
#include "probe/store.h"

enum {
    CALLS_BETWEEN_REVIEWS = 256,
    LEAST_PERIOD_FOR_EXACT_NS = 50000, /* two readings of the fine clock are then 0.1% */
    REMEMBERED_TICKS = 1 << 14,
    SHORTEST_WAIT_NS = 10000
};

/* A callback of the program's runs inside a call, but so do MPI's own calls and another tool's. */
static bool is_callback(const mb_site_t *caller, const mb_site_t *outer) {
    const mb_library_t *tool = mb_libraries_find((uintptr_t)mb_next[outer->function][MB_AS_MPI]);
    bool is_a_tools_wrapper = caller->role == MB_FILE_OF_PROGRAM && caller->record == NULL &&
                              caller->function == outer->function;
    return caller->role != MB_FILE_OF_MPI && !is_a_tools_wrapper &&
           mb_libraries_find(caller->address) != tool;
}

mb_call_in_progress_t mb_call_find_site(mb_function_id_t function, mb_return_t from) {
    const mb_call_in_progress_t passed_on = {NULL};
    if (!mb_pmpi.is_recording) {
        return passed_on;
    }
    mb_thread_t *thread = mb_thread != NULL ? mb_thread : mb_threads_join();
    mb_site_t *outer = thread->site;
    if (outer != NULL && thread->outer_count == MB_MOST_NESTED) {
        return passed_on;
    }
    thread->site = NULL; /* or the sampler could write to a chunk that the next line is writing */
    mb_site_t *caller = mb_sites_find_caller(thread, function, from);
    if (caller->role == MB_FILE_OF_RECORDER || (outer != NULL && !is_callback(caller, outer))) {
        thread->site = outer;
        return passed_on;
    }
    if (outer != NULL) {
        mb_call_stop_clocks(thread, outer);
        thread->outer_sites[thread->outer_count++] = outer;
    }
    return (mb_call_in_progress_t){thread, mb_sites_find_origin(thread, caller, from)};
}

void mb_call_resume_outer(mb_thread_t *thread) {
    mb_call_start_clocks(thread, thread->outer_sites[--thread->outer_count]);
}

/* It goes by a count of calls, and never by the ticks, or the two ways of timing would overlap. */
void mb_call_review_timing(const mb_thread_t *thread, mb_site_t *site) {
    site->calls_until_review = CALLS_BETWEEN_REVIEWS - 1;
    uint64_t now = mb_clock_read_monotonic();
    if (now - site->reviewed_ns >= (uint64_t)CALLS_BETWEEN_REVIEWS * LEAST_PERIOD_FOR_EXACT_NS) {
        site->timing = MB_TIMED_EXACTLY;
    } else if (mb_functions[site->function].manner == MB_POLLS && !mb_pmpi.has_many_threads &&
               mb_sampler_misses_no_tick(thread, now)) {
        site->timing = MB_TIMED_BY_SAMPLES;
    } else {
        site->timing = MB_TIMED_BY_TICKS;
    }
    site->reviewed_ns = now;
}

static uint64_t number_tick(uint64_t tick_ns) {
    uint64_t length = mb_pmpi.times->tick_ns;
    return (tick_ns - mb_pmpi.times->started_tick_ns + length / 2) / length;
}

/* A tick counts for the process only once, however many of its threads were inside MPI. */
static void claim_ticks(uint64_t after, uint64_t last) {
    static _Atomic uint64_t claimed[REMEMBERED_TICKS];
    uint64_t new_ticks = 0;
    for (uint64_t tick = after + 1; tick <= last; tick++) {
        _Atomic uint64_t *slot = &claimed[tick % REMEMBERED_TICKS];
        new_ticks += *slot > tick || atomic_exchange(slot, tick) != tick;
    }
    __atomic_fetch_add(&mb_pmpi.times->inside_ticks, new_ticks, __ATOMIC_RELAXED);
}

void mb_call_count_ticks(mb_thread_t *thread, mb_site_t *site, uint64_t now_tick_ns) {
    uint64_t first = number_tick(thread->record->entered_tick_ns), last = number_tick(now_tick_ns);
    *(thread->entered_ns != 0 ? &site->record->timed_ticks : &site->record->other_ticks) +=
        last - first;
    thread->left_tick_ns = now_tick_ns;
    claim_ticks(first, last);
    mb_sampler_explain_gaps(thread, site, last - first);
    mb_profile_note_time();
}

/* Where threads take turns, any of them may have looked at the network just now. */
void mb_call_trace_entry(mb_thread_t *thread, mb_manner_t manner) {
    if (manner != MB_POLLS || mb_pmpi.has_many_threads) {
        thread->traced.entered_ns = mb_quick_clock_read(&thread->traced.clock);
    }
    if (mb_pmpi.has_many_threads) {
        thread->traced.looked_ns = thread->traced.entered_ns;
    }
}

void mb_call_trace_exit(mb_thread_t *thread, mb_manner_t manner) {
    if (manner == MB_LOCAL || mb_pmpi.has_many_threads) {
        return;
    }
    uint64_t now = mb_quick_clock_read(&thread->traced.clock);
    if (manner != MB_SENDS || now - thread->traced.entered_ns >= SHORTEST_WAIT_NS) {
        thread->traced.looked_ns = now;
    }
}
