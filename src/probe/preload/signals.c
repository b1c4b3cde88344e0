/* Watches what the program does with signals, so that the sampler's own never gets in its way. */
#include <dlfcn.h>
#include <signal.h>

#include "probe/preload/connecting.h"

static struct {
    __typeof__(sigaction) *sigaction;
    __typeof__(sigprocmask) *sigprocmask, *pthread_sigmask;
    __typeof__(signal) *signal, *strict_signal;
} next;

/* Early, because a program may set a handler where dlsym is not allowed: inside another one. */
__attribute__((constructor)) static void find_next_functions(void) {
    if (next.strict_signal == NULL) {
        *(void **)&next.sigaction = dlsym(RTLD_NEXT, "sigaction");
        *(void **)&next.sigprocmask = dlsym(RTLD_NEXT, "sigprocmask");
        *(void **)&next.pthread_sigmask = dlsym(RTLD_NEXT, "pthread_sigmask");
        *(void **)&next.signal = dlsym(RTLD_NEXT, "signal");
        *(void **)&next.strict_signal = dlsym(RTLD_NEXT, "__sysv_signal");
    }
}

static void prepare_for_handler(int number) {
    find_next_functions();
    if (mb_is_connected && mb_connection.release_signal != NULL) {
        mb_connection.release_signal(number);
    }
}

/* Gives the set to pass on, which may be `copy`. */
static const sigset_t *prepare_for_mask(int how, const sigset_t *set, sigset_t *copy) {
    find_next_functions();
    if (set == NULL || how == SIG_UNBLOCK || !mb_is_connected ||
        mb_connection.keep_unblocked == NULL) {
        return set;
    }
    *copy = *set;
    mb_connection.keep_unblocked(copy);
    return copy;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    prepare_for_handler(action == NULL ? 0 : number);
    return next.sigaction(number, action, old);
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
    prepare_for_handler(number);
    return next.signal(number, handler);
}

/* What `signal` becomes in a program that is compiled as strict C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler) {
    prepare_for_handler(number);
    return next.strict_signal(number, handler);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    set = prepare_for_mask(how, set, &copy);
    return next.sigprocmask(how, set, old);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    set = prepare_for_mask(how, set, &copy);
    return next.pthread_sigmask(how, set, old);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
