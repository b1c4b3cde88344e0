/*
 * The monotonic clock, for a program that calls MPI millions of times a second. Asking the system
 * waits for all earlier loads, which costs more than a poll. So the system is asked only about once
 * in 100 us, and the processor's counter fills in between. The caller serialises the reads.
 */
#ifndef MB_PROBE_PMPI_QUICK_CLOCK_H
#define MB_PROBE_PMPI_QUICK_CLOCK_H

#include "probe/clock.h"

enum { MB_TICKS_BETWEEN_SETTINGS = 1 << 18, MB_MOST_TICKS_OF_A_SETTING = 1 << 10 };

/* Starts as zeros. Without mb_clock_calibrate, every read asks the system. */
typedef struct {
    uint64_t set_at_ticks, set_to_ns, latest_ns;
} mb_quick_clock_t;

static inline uint64_t mb_quick_clock_estimate(mb_quick_clock_t *clock) {
#if defined(__x86_64__)
    if (mb_clock_scale != 0) {
        uint64_t before = __builtin_ia32_rdtsc(), passed = before - clock->set_at_ticks;
        if (passed < MB_TICKS_BETWEEN_SETTINGS) {
            return clock->set_to_ns + (passed * mb_clock_scale >> 32);
        }
        uint64_t now = mb_clock_read_monotonic(), gap = __builtin_ia32_rdtsc() - before;
        /* After an interruption, the two clocks were not read at the same moment. */
        if (gap < MB_MOST_TICKS_OF_A_SETTING) {
            clock->set_at_ticks = before + gap / 2;
            clock->set_to_ns = now;
        }
        return now;
    }
#endif
    (void)clock;
    return mb_clock_read_monotonic();
}

/* Never less than the read before. */
static inline uint64_t mb_quick_clock_read(mb_quick_clock_t *clock) {
    uint64_t now = mb_quick_clock_estimate(clock);
    clock->latest_ns = now > clock->latest_ns ? now : clock->latest_ns;
    return clock->latest_ns;
}

#endif
