/* Ends a job whose probe does not fit, with one message. */
#ifndef MB_PROBE_GUARD_STOP_H
#define MB_PROBE_GUARD_STOP_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/launcher.h"

enum { MB_GUARD_EXIT_UNSUPPORTED = 77, MB_GUARD_SECONDS_TO_WAIT_FOR_RANK_0 = 5 };

/*
 * The launcher ends the job when rank 0 exits, so a message appears once. A rank that outlives the
 * wait is on a host that differs from rank 0's, and speaks for itself.
 */
static inline void mb_guard_let_rank_0_speak(void) {
    if (mb_launcher_read().rank != 0) {
        sleep(MB_GUARD_SECONDS_TO_WAIT_FOR_RANK_0);
    }
}

/* `command` is how users of the scripts rebuild this probe. */
_Noreturn static inline void mb_guard_stop(const char *reason, const char *command) {
    mb_guard_let_rank_0_speak();
    const char *caller = getenv("MATCHBENCH_CALLER");
    if (caller != NULL && strcmp(caller, "driver") == 0) {
        fprintf(stderr, "matchbench: %s. Name the MPI that every host runs with --mpicc.\n",
                reason);
    } else {
        fprintf(stderr,
                "matchbench: %s. Rerun %s, or use a shell that has not sourced its env.sh.\n",
                reason, command);
    }
    fflush(NULL);
    _exit(MB_GUARD_EXIT_UNSUPPORTED);
}

#endif
