#include "probe/pmpi/threads.h"

#include <pthread.h>

#include "probe/pmpi/sampler.h"

static pthread_key_t ending_key;

static void leave(void *ended) {
    mb_thread_t *thread = ended;
    mb_sampler_leave(thread);
    mb_thread = NULL;
    thread->site = NULL;
    thread->record->latest_site = 0;
    thread->is_taken = false;
}

static void create_key(void) {
    pthread_key_create(&ending_key, leave);
}

/* A program that starts threads all the time would otherwise fill its profile with them. */
static mb_thread_t *take_over(void) {
    for (mb_thread_t *thread = mb_pmpi.newest_thread; thread != NULL; thread = thread->older) {
        if (!thread->is_taken && !atomic_exchange(&thread->is_taken, true)) {
            mb_sampler_join(thread);
            return thread;
        }
    }
    return NULL;
}

static mb_thread_t *create(void) {
    mb_thread_t *thread = mb_pmpi_allocate(sizeof *thread);
    thread->is_taken = true;
    thread->sites = mb_pmpi_insist(mb_map_create());
    thread->record = mb_times_add(&thread->writer, MB_RECORD_THREAD);
    mb_sampler_join(thread);
    thread->older = mb_pmpi.newest_thread;
    while (!atomic_compare_exchange_weak(&mb_pmpi.newest_thread, &thread->older, thread)) {
    }
    if (__atomic_add_fetch(&mb_pmpi.times->threads, 1, __ATOMIC_RELAXED) > 1) {
        mb_pmpi.has_many_threads = true;
    }
    return thread;
}

static void find_stack(mb_thread_t *thread) {
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    thread->stack_bottom = (uintptr_t)bottom;
    thread->stack_top = (uintptr_t)bottom + size;
}

mb_thread_t *mb_threads_join(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    mb_thread_t *thread = take_over();
    thread = thread != NULL ? thread : create();
    find_stack(thread);
    thread->record->advanced_ns = thread->traced.looked_ns = mb_clock_read_monotonic();
    pthread_setspecific(ending_key, thread);
    return mb_thread = thread;
}
