#include "map_code/samples.h"

#include <inttypes.h>
#include <stdio.h>

#include "sampling/interrupted.h"
#include "sampling/libraries.h"

enum { MOST_SAMPLES = 1 << 14 };

static uintptr_t samples[MOST_SAMPLES];
static atomic_size_t sample_count;
static atomic_bool is_sampling;
static timer_t timer;

static void take_sample(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    if (is_sampling && sample_count < MOST_SAMPLES) {
        samples[sample_count++] = mb_find_interrupted_address(context);
    }
}

bool mb_samples_start(void) {
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sigaction(SIGPROF, &action, NULL) == 0 &&
           mb_start_thread_timer(CLOCK_MONOTONIC, SIGPROF, MB_SAMPLE_PERIOD_NS, &timer);
}

void mb_samples_stop(void) {
    timer_delete(timer);
}

void mb_samples_switch(bool is_on) {
    atomic_store_explicit(&is_sampling, is_on, memory_order_release);
}

size_t mb_samples_count(void) {
    return sample_count;
}

json_t *mb_samples_take(void) {
    mb_libraries_update();
    const mb_library_t *ours = mb_libraries_find((uintptr_t)take_sample);
    json_t *by_build = json_object();
    for (size_t i = 0; i < sample_count; i++) {
        const mb_library_t *library = mb_libraries_find(samples[i]);
        if (library == NULL || library == ours) {
            continue;
        }
        char build[sizeof "0123456789abcdef"];
        snprintf(build, sizeof build, "%016" PRIx64, library->build);
        if (json_object_get(by_build, build) == NULL) {
            json_object_set_new(by_build, build, json_array());
        }
        json_array_append_new(json_object_get(by_build, build),
                              json_integer((json_int_t)(samples[i] - library->base)));
    }
    sample_count = 0;
    return by_build;
}
