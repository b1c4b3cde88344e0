/* What a signal handler needs to take a sample. */
#ifndef MB_SAMPLING_INTERRUPTED_H
#define MB_SAMPLING_INTERRUPTED_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* The instruction at which a signal interrupted the thread. Zero on an unknown processor. */
static inline uintptr_t mb_find_interrupted_address(const void *context) {
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    return (uintptr_t)machine->gregs[REG_RIP];
#elif defined(__aarch64__)
    return machine->pc;
#elif defined(__powerpc64__)
    return machine->gp_regs[32];
#else
    (void)machine;
    return 0;
#endif
}

/* Sends the signal to the calling thread whenever `period_ns` have passed on that clock. */
static inline bool mb_start_thread_timer(clockid_t clock, int signal, long period_ns,
                                         timer_t *timer) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    const struct itimerspec periodic = {{0, period_ns}, {0, period_ns}};
    return timer_create(clock, &event, timer) == 0 &&
           timer_settime(*timer, 0, &periodic, NULL) == 0;
}

#endif
