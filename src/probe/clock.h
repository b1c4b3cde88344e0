/* A clock cheap enough to read twice in every search. */
#ifndef MB_PROBE_CLOCK_H
#define MB_PROBE_CLOCK_H

#include <stdint.h>

/* Nanoseconds in one time-stamp counter tick, times 2^32. Zero where that counter is not used. */
extern uint64_t mb_clock_scale;

/* Call before the first read. The first call takes 2 ms. Thread-safe. */
void mb_clock_calibrate(void);

/* What a search of no length would measure, in nanoseconds. */
uint64_t mb_clock_measure_floor(void);

uint64_t mb_clock_read_monotonic(void);

static inline uint64_t mb_clock_read(void) {
#if defined(__x86_64__)
    if (mb_clock_scale != 0) {
        /* Plain rdtsc could be read before earlier loads have finished. */
        unsigned cpu;
        return __builtin_ia32_rdtscp(&cpu);
    }
#endif
    return mb_clock_read_monotonic();
}

static inline uint64_t mb_clock_ns_since(uint64_t start) {
    uint64_t now = mb_clock_read();
    uint64_t ticks = now > start ? now - start : 0;
#if defined(__x86_64__)
    if (mb_clock_scale != 0) {
        return (uint64_t)(((__uint128_t)ticks * mb_clock_scale) >> 32);
    }
#endif
    return ticks;
}

#endif
