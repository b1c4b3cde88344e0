/*
 * The recorder's state. It sees a program's calls, and nothing of the queues. It always counts,
 * times and samples them, and on request it also writes a call trace.
 */
#ifndef MB_PROBE_PMPI_H
#define MB_PROBE_PMPI_H

#include <mpi.h>
#include <stdio.h>
#include <time.h>

#include "calls/writer.h"
#include "match/map.h"
#include "probe/pmpi/functions.h"
#include "probe/pmpi/marks.h"
#include "probe/pmpi/quick_clock.h"
#include "probe/pmpi/spin_lock.h"
#include "probe/pmpi/times.h"

enum { MB_CACHE_LINE = 128, MB_RECENT_SITES = 64, MB_MOST_NESTED = 8 };

#define MB_SELDOM(condition) __builtin_expect(condition, 0)
#define MB_INLINE static inline __attribute__((always_inline))

/* How a site's calls are timed, from the costliest way to the cheapest: see calls.h. */
typedef enum { MB_TIMED_EXACTLY, MB_TIMED_BY_TICKS, MB_TIMED_BY_SAMPLES } mb_timing_t;

/* A return address, as one thread has seen it in the calls of one function. */
typedef struct {
    uintptr_t address;
    mb_function_id_t function;
    uint8_t timing; /* an mb_timing_t */
    uint8_t calls_until_review;
    bool is_advance;          /* its calls get the program further, which a poll may not */
    uint16_t trace_number;    /* zero until the trace needs one */
    mb_site_record_t *record; /* NULL in a wrapper, whose own caller is the site */
    MPI_Datatype type;        /* the predefined one that it passed last, if it has a size here */
    uint64_t type_size;
    uint64_t reviewed_ns;
    const char *path;   /* of the file, or NULL where it is unknown */
    int role;           /* that file's mb_file_role_t */
    size_t frame_words; /* from where a wrapper's return address lies to where its caller's does */
} mb_site_t;

/* The requests that one thread has made: see requests.h. */
typedef struct {
    mb_spin_lock_t lock;
    _Atomic uint64_t followed; /* also read without the lock */
    struct mb_request **buckets, *spares;
    unsigned bucket_bits;
    size_t records; /* that they have in the process's times */
} mb_requests_t;

/* All that a thread writes as it calls MPI. One that has ended leaves this to the next. */
typedef struct mb_thread {
    /* The call that it is in. The sampler reads these. */
    mb_site_t *_Atomic site;      /* NULL outside MPI */
    mb_use_record_t *_Atomic use; /* of the communicator that it named last */
    uint64_t entered_ns;          /* zero unless the call is timed exactly */
    _Atomic uint32_t samples_in_call;
    uint64_t left_tick_ns; /* the end of its latest call in which a tick passed */
    mb_thread_record_t *record;

    /* The calls from whose callbacks that one is made. */
    int outer_count;
    mb_site_t *outer_sites[MB_MOST_NESTED];

    struct {
        mb_quick_clock_t clock;
        uint64_t entered_ns;
        uint64_t looked_ns; /* when it last looked at the network before this call */
    } traced;

    mb_site_t *recent_sites[MB_RECENT_SITES];
    mb_map_t *sites;
    uintptr_t stack_bottom, stack_top;
    mb_times_writer_t writer;
    struct mb_sampler *sampler;
    struct mb_uses *uses;
    mb_requests_t requests;
    mb_marks_t marks; /* under the lock of its requests */
    struct {
        uint64_t calls, advances;
    } watched; /* the watcher's own */
    atomic_bool is_taken;
    struct mb_thread *older;
} mb_thread_t;

/* Threads only read this as they call. */
typedef struct {
    _Alignas(MB_CACHE_LINE) atomic_bool is_recording;
    bool is_threaded;             /* threads may call at the same time */
    atomic_bool has_many_threads; /* and more than one has called */
    __typeof__(clock_gettime) *read_clock;
    mb_times_header_t *times;
    mb_calls_header_t *trace; /* NULL without one */
    mb_thread_t *_Atomic newest_thread;
} mb_pmpi_process_t;

#define MB_HIDDEN __attribute__((visibility("hidden")))
extern MB_HIDDEN mb_pmpi_process_t mb_pmpi;
extern MB_HIDDEN _Thread_local __attribute__((tls_model("initial-exec"))) mb_thread_t *mb_thread;

/*
 * Guards what threads have in common: the communicators, the list of libraries, and the trace.
 * Without a trace, a thread takes it only when it meets something new.
 */
void mb_pmpi_lock(void);
void mb_pmpi_unlock(void);

static inline void mb_requests_lock(mb_requests_t *requests) {
    if (mb_pmpi.is_threaded) {
        mb_spin_lock(&requests->lock);
    }
}

static inline void mb_requests_unlock(mb_requests_t *requests) {
    mb_spin_unlock(&requests->lock);
}

/* Safe in a signal handler. */
void mb_pmpi_note_life(uint64_t now_ns);

/* Zeroed memory that shares no cache line. The recorder cannot go on without, so it aborts. */
void *mb_pmpi_allocate(size_t size);
void *mb_pmpi_insist(void *allocated);

static inline uint64_t mb_read_tick_ns(void) {
    struct timespec now;
    mb_pmpi.read_clock(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

#endif
