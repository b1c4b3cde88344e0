#include "probe/pmpi/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "sampling/interrupted.h"

enum {
    TIMER_PERIOD_NS = 10000, /* far less than a tick, so that the timer fires at every one */
    SAME_TICK_NS = 50000,    /* a thread's signal and the step of the clock are this close */
    LONG_WAIT_NS = 20000,
    SAMPLES_OF_A_STEADY_RUN = 8,
    SLOTS = 8192,
    MOST_WITH_SITES = SLOTS / 2, /* past so many records, samples are kept without their site */
    MOST_RECORDS = SLOTS * 7 / 8,
    SIGNALS_LEFT_AT_THE_TOP = 7 /* programs and tools count from either end */
};

typedef struct mb_sampler {
    timer_t timer;
    _Atomic int signal; /* of that timer, or zero where there is none */
    uint64_t sampled_ns;
    uint64_t samples_in_a_row; /* with no tick missed between them */
    long sleeps;               /* so far, at the last sample or check */
    uint64_t slept_in_ns;      /* the start of the latest call in which it was seen to have slept */
    uint64_t *doubtful;        /* a count of sleep that a sample may still prove wrong */
    uint64_t doubtful_ns;
    size_t records;
    mb_sample_record_t **slots;
} sampler_t;

static _Atomic int chosen_signal; /* zero where none is free, and after the end */
static pid_t sampled_process;
static atomic_bool has_met_unknown_code;

static bool has_slept_since_last_time(sampler_t *sampler) {
    struct rusage usage;
    long before = sampler->sleeps;
    sampler->sleeps = getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : before;
    return sampler->sleeps != before;
}

/* What a thread does after so long in such a call delays nothing, since it waits anyway. */
static bool is_long_wait(const mb_thread_t *thread, const mb_site_t *site, uint64_t now) {
    if (mb_functions[site->function].manner < MB_SENDS) {
        return false;
    }
    return thread->entered_ns != 0 ? now - thread->entered_ns > LONG_WAIT_NS
                                   : mb_read_tick_ns() - thread->record->entered_tick_ns >
                                         mb_pmpi.times->tick_ns * 3 / 2;
}

static bool is_another_thread_inside(mb_thread_t *thread) {
    bool is_inside = false, is_on_same = false;
    mb_use_record_t *use = thread->use;
    for (const mb_thread_t *other = mb_pmpi.newest_thread; other != NULL; other = other->older) {
        if (other != thread && other->site != NULL) {
            const mb_use_record_t *its_use = other->use;
            is_inside = true;
            is_on_same |= use != NULL && its_use != NULL && its_use->row == use->row;
        }
    }
    if (use != NULL) {
        use->samples++;
        use->shared_samples += is_on_same;
    }
    return is_inside;
}

static mb_sample_record_t **find_slot(const sampler_t *sampler, const mb_sample_record_t *wanted) {
    uint64_t key = mb_key_with(wanted->file + wanted->offset, wanted->site * 8U + wanted->flags);
    for (;; key++) {
        const mb_sample_record_t *found = sampler->slots[key % SLOTS];
        if (found == NULL || (found->file == wanted->file && found->offset == wanted->offset &&
                              found->site == wanted->site && found->flags == wanted->flags)) {
            return &sampler->slots[key % SLOTS];
        }
    }
}

static bool count_sample(mb_thread_t *thread, mb_sample_record_t sample) {
    sampler_t *sampler = thread->sampler;
    mb_sample_record_t **slot = find_slot(sampler, &sample);
    if (*slot == NULL && sampler->records >= MOST_WITH_SITES) {
        sample.site = 0;
        slot = find_slot(sampler, &sample);
    }
    if (*slot == NULL && sampler->records < MOST_RECORDS) {
        *slot = mb_times_try_to_add(&thread->writer, MB_RECORD_SAMPLE);
        if (*slot != NULL) {
            **slot = sample;
            sampler->records++;
        }
    }
    if (*slot != NULL) {
        (*slot)->count++;
    }
    return *slot != NULL;
}

static void sample_call(mb_thread_t *thread, mb_site_t *site, uintptr_t address, uint64_t now) {
    mb_sample_record_t sample = {.site = site->record->number};
    sample.flags |= is_another_thread_inside(thread) ? MB_SAMPLE_TOGETHER : 0;
    sample.flags |= mb_functions[site->function].manner != MB_LOCAL ? MB_SAMPLE_MAY_WAIT : 0;
    sample.flags |= is_long_wait(thread, site, now) ? MB_SAMPLE_LONG_WAIT : 0;
    mb_library_t *library = mb_libraries_find(address);
    if (library == NULL) {
        has_met_unknown_code = true;
    } else {
        mb_times_name_library(&thread->writer, library, false);
        sample.file = library->build;
        sample.offset = (uint32_t)(address - library->base);
    }
    site->record->unseen_ticks += !count_sample(thread, sample);
    thread->samples_in_call++;
    if (site->timing == MB_TIMED_BY_SAMPLES) {
        site->record->other_ticks++;
        __atomic_fetch_add(&mb_pmpi.times->inside_ticks, 1, __ATOMIC_RELAXED);
    }
}

static bool has_missed_a_tick(const sampler_t *sampler, uint64_t now) {
    return now > sampler->sampled_ns + mb_pmpi.times->tick_ns * 3 / 2;
}

bool mb_sampler_misses_no_tick(const mb_thread_t *thread, uint64_t now) {
    return thread->sampler->samples_in_a_row >= SAMPLES_OF_A_STEADY_RUN &&
           !has_missed_a_tick(thread->sampler, now);
}

static void take_sample(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    mb_thread_t *thread = mb_thread;
    if (thread == NULL || !mb_pmpi.is_recording) {
        return;
    }
    int saved_errno = errno;
    sampler_t *sampler = thread->sampler;
    uint64_t now = mb_clock_read_monotonic();
    sampler->samples_in_a_row = has_missed_a_tick(sampler, now) ? 0 : sampler->samples_in_a_row + 1;
    sampler->sampled_ns = now;
    if (sampler->doubtful != NULL && now - sampler->doubtful_ns < SAME_TICK_NS) {
        --*sampler->doubtful;
    }
    sampler->doubtful = NULL;
    mb_site_t *site = thread->site;
    if (has_slept_since_last_time(sampler) && site != NULL) {
        sampler->slept_in_ns = thread->record->entered_tick_ns;
    }
    if (site != NULL) {
        sample_call(thread, site, mb_find_interrupted_address(context), now);
    }
    mb_pmpi_note_life(now);
    errno = saved_errno;
}

/* The first real-time signal from that one downwards that the program has left alone. */
static void choose_signal(int highest) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    bool blocks_all = sigismember(&blocked, SIGRTMIN) && sigismember(&blocked, SIGRTMAX);
    struct sigaction ours = {.sa_sigaction = take_sample,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK},
                     present;
    for (int signal = highest; signal >= SIGRTMIN; signal--) {
        if (sigaction(signal, NULL, &present) == 0 && present.sa_handler == SIG_DFL &&
            (blocks_all || !sigismember(&blocked, signal)) && sigaction(signal, &ours, NULL) == 0) {
            chosen_signal = signal;
            return;
        }
    }
}

void mb_sampler_start(void) {
    sampled_process = getpid();
    choose_signal(SIGRTMAX - SIGNALS_LEFT_AT_THE_TOP);
}

void mb_sampler_leave(mb_thread_t *thread) {
    if (atomic_exchange(&thread->sampler->signal, 0) != 0) {
        timer_delete(thread->sampler->timer);
    }
}

/* The handler stays, because a signal may still be on its way. */
void mb_sampler_stop(void) {
    chosen_signal = 0;
    for (mb_thread_t *thread = mb_pmpi.newest_thread; thread != NULL; thread = thread->older) {
        mb_sampler_leave(thread);
    }
}

/*
 * Each thread starts a timer for the new signal when it next misses a sample. A child of vfork has
 * its parent's memory, but handlers of its own, so what it does with them means nothing here.
 */
void mb_sampler_release_signal(int signal) {
    if (signal != 0 && signal == chosen_signal && getpid() == sampled_process) {
        mb_sampler_stop();
        choose_signal(signal - 1);
    }
}

/*
 * A blocked signal would stay pending, and sigwait would give it to the program. One that blocks
 * all signals only wants to be left in peace, but one that names ours has a use for it.
 */
void mb_sampler_keep_unblocked(sigset_t *blocked) {
    int signal = chosen_signal;
    if (signal != 0 && sigismember(blocked, signal) && !sigismember(blocked, signal + 1)) {
        mb_sampler_release_signal(signal);
    } else if (signal != 0) {
        sigdelset(blocked, signal);
    }
}

/* Gives whether samples could already arrive. The thread may have inherited a mask. */
static bool make_sure_of_samples(sampler_t *sampler) {
    int signal = chosen_signal;
    sigset_t blocked, ours;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (signal == 0 || (sampler->signal == signal && !sigismember(&blocked, signal))) {
        return signal != 0;
    }
    sigemptyset(&ours);
    sigaddset(&ours, signal);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    if (sampler->signal == 0 &&
        mb_start_thread_timer(CLOCK_THREAD_CPUTIME_ID, signal, TIMER_PERIOD_NS, &sampler->timer)) {
        sampler->signal = signal;
    }
    return false;
}

void mb_sampler_join(mb_thread_t *thread) {
    if (thread->sampler == NULL) {
        thread->sampler = mb_pmpi_allocate(sizeof(sampler_t));
        thread->sampler->slots = mb_pmpi_insist(calloc(SLOTS, sizeof(mb_sample_record_t *)));
    }
    has_slept_since_last_time(thread->sampler);
    make_sure_of_samples(thread->sampler);
}

/* Whether another thread has been inside MPI since this one's call began. */
static bool may_have_been_held_up(const mb_thread_t *thread) {
    uint64_t began = thread->record->entered_tick_ns;
    for (const mb_thread_t *other = mb_pmpi.newest_thread; other != NULL; other = other->older) {
        if (other != thread && (other->site != NULL || other->record->entered_tick_ns >= began ||
                                other->left_tick_ns >= began)) {
            return true;
        }
    }
    return false;
}

void mb_sampler_explain_gaps(mb_thread_t *thread, const mb_site_t *site, uint64_t ticks) {
    if (has_met_unknown_code && atomic_exchange(&has_met_unknown_code, false)) {
        mb_pmpi_lock();
        mb_libraries_update();
        mb_pmpi_unlock();
    }
    sampler_t *sampler = thread->sampler;
    uint64_t now = mb_clock_read_monotonic(), sampled = thread->samples_in_call;
    sampled += sampled == 0 && now - sampler->sampled_ns < SAME_TICK_NS;
    if (sampled >= ticks) {
        return;
    }
    mb_site_record_t *record = site->record;
    if (!make_sure_of_samples(sampler)) {
        record->unseen_ticks += ticks - sampled;
    } else if (has_slept_since_last_time(sampler) ||
               sampler->slept_in_ns == thread->record->entered_tick_ns) {
        bool is_on_lock = !is_long_wait(thread, site, now) && may_have_been_held_up(thread);
        uint64_t *asleep = is_on_lock ? &record->asleep_ticks : &record->long_asleep_ticks;
        *asleep += ticks - sampled;
        sampler->doubtful_ns = now;
        sampler->doubtful = asleep;
    }
}
