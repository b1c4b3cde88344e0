#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "probe/clock.h"

#include <pthread.h>
#include <time.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

uint64_t mb_clock_scale;

uint64_t mb_clock_read_monotonic(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

#if defined(__x86_64__)
enum { CALIBRATION_NS = 2000000, INVARIANT_TSC_BIT = 1 << 8, RDTSCP_BIT = 1 << 27 };

typedef struct {
    uint64_t ticks;
    uint64_t ns;
} instant_t;

/* The tightest of several tries, so that a pre-emption between the two clocks cannot skew it. */
static instant_t read_both_clocks(void) {
    instant_t best = {0, 0};
    uint64_t tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 16; attempt++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t ns = mb_clock_read_monotonic();
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap < tightest) {
            tightest = gap;
            best = (instant_t){before + gap / 2, ns};
        }
    }
    return best;
}

static void calibrate(void) {
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) || !(edx & INVARIANT_TSC_BIT) ||
        !__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) || !(edx & RDTSCP_BIT)) {
        return;
    }
    instant_t start = read_both_clocks();
    instant_t end;
    do {
        end = read_both_clocks();
    } while (end.ns - start.ns < CALIBRATION_NS);
    mb_clock_scale =
        (uint64_t)(((__uint128_t)(end.ns - start.ns) << 32) / (end.ticks - start.ticks));
}
#else
static void calibrate(void) {
}
#endif

void mb_clock_calibrate(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, calibrate);
}

uint64_t mb_clock_measure_floor(void) {
    mb_clock_calibrate();
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < 256; attempt++) {
        uint64_t ns = mb_clock_ns_since(mb_clock_read());
        least = ns < least ? ns : least;
    }
    return least;
}
