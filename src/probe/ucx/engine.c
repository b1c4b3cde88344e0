#include "probe/ucx/engine.h"

#include <stdio.h>
#include <unistd.h>

#include "core/launcher.h"
#include "probe/engine_choice.h"
#include "probe/ucx/profile.h"
#include "probe/ucx/state.h"

enum { EXIT_BAD_INPUT = 2, EXIT_UNSUPPORTED = 77 };

/* For tests: most programs never walk far enough to reach the index. */
static bool indexes_always;

__attribute__((constructor)) static void read_choice(void) {
    const char *name = mb_read_engine_variable(mb_name_deciding_engine_variable());
    mb_ucx_state.wants_engine = name != NULL && strcmp(name, MB_UCX_ENGINE) == 0;
    indexes_always = mb_read_engine_variable("MATCHBENCH_UCX_INDEX_ALWAYS") != NULL;
}

/* Another engine in Open MPI's own parameter is meant for pml ob1, and so is no error. */
static void check_choice(void) {
    const char *name = mb_find_own_engine_choice();
    if (name == NULL || strcmp(name, "stock") == 0 || strcmp(name, MB_UCX_ENGINE) == 0) {
        return;
    }
    if (mb_launcher_read().rank == 0) {
        fprintf(stderr, "matchbench probe: under UCX, %s must be stock or %s\n", MB_ENGINE_VARIABLE,
                MB_UCX_ENGINE);
    } else {
        sleep(1); /* an earlier exit could end rank 0 before it has spoken */
    }
    _exit(EXIT_BAD_INPUT);
}

void mb_ucx_worker_connects(const void *queues) {
    check_choice();
    mb_ucx_profile_note_connection(queues);
}

static void set_engaged(mb_ucx_queue_t *queue, bool is_engaged) {
    if (is_engaged != queue->is_engaged) {
        mb_ucx_add_detours(&mb_ucx_state, is_engaged ? 1 : -1);
        queue->is_engaged = is_engaged;
    }
}

void mb_ucx_engine_note_walk(mb_ucx_queue_t *queue, uint32_t depth) {
    if (mb_ucx_uses_engine(&mb_ucx_state)) {
        queue->excess += depth - MB_UCX_FREE_WALK;
        set_engaged(queue, queue->excess > MB_UCX_WALK_BEFORE_INDEXING);
    }
}

void mb_ucx_engine_release(mb_ucx_queue_t *queue) {
    if (queue->index != NULL) {
        mb_masked_destroy(queue->index);
    }
    *queue = (mb_ucx_queue_t){.is_engaged = queue->is_engaged};
    set_engaged(queue, indexes_always);
}

void mb_ucx_engine_start(mb_ucx_engine_t *engine) {
    *engine = (mb_ucx_engine_t){0};
    for (int id = 0; id < MB_QUEUE_COUNT; id++) {
        mb_ucx_engine_release(&engine->queues[id]);
    }
}

void mb_ucx_engine_stand_down(const char *reason) {
    bool was_in_use = mb_ucx_uses_engine(&mb_ucx_state);
    mb_ucx_state.why_no_engine = reason;
    if (was_in_use) {
        bool is_fatal = mb_is_engine_required();
        if (mb_launcher_read().rank == 0 || is_fatal) {
            fprintf(stderr, "matchbench probe: UCX's own matching takes over from %s, because %s\n",
                    MB_UCX_ENGINE, reason);
        }
        if (is_fatal) {
            _exit(EXIT_UNSUPPORTED);
        }
        mb_ucx_profile_note_engine();
    }
}
