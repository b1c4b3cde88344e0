/* Which worker is profiled, when its run starts and ends, and its rows. */
#include "probe/ucx/profile.h"

#include <stdio.h>

#include "core/launcher.h"
#include "matchbench/ucx_tags.h"
#include "probe/ucx/state.h"

/* What pml ucx tells UCX of its tags. UCC, other MPIs and one-sided calls have other layouts. */
#define OPEN_MPI_SENDER_MASK (~(uint64_t)MB_UCX_TAG_MASK)

const void *mb_ucx_profiled_queues;

static struct {
    mb_recording_t recording;
    const void *queues; /* also where only the run time is kept */
    bool has_started;
    mb_ucx_context_t **by_context;
    int ranks;
} profile;

static mb_ucx_context_t without_row;

static uint64_t read_number(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    return text != NULL && text[0] != '\0' ? strtoull(text, NULL, 10) : otherwise;
}

void mb_ucx_worker_created(const void *queues, uint64_t sender_mask) {
    const char *folder = getenv("MATCHBENCH_UCX_PROFILE");
    if (folder == NULL || folder[0] == '\0' || sender_mask != OPEN_MPI_SENDER_MASK ||
        profile.queues != NULL || profile.has_started) {
        return;
    }
    profile.recording =
        (mb_recording_t){folder, read_number("MATCHBENCH_UCX_PROFILE_COUNTS", 1) != 0,
                         read_number("MATCHBENCH_UCX_PROFILE_TRACE_BYTES", 0)};
    profile.queues = queues;
    mb_ucx_profiled_queues = profile.recording.counts ? queues : NULL;
    mb_ucx_add_detours(&mb_ucx_state, profile.recording.counts);
}

static void start(void) {
    /* MPI may not have finished starting, so it is not asked. */
    mb_launch_t launch = mb_launcher_read();
    profile.ranks = launch.ranks;
    profile.has_started = true;
    if (profile.recording.counts) {
        profile.by_context = calloc(MB_UCX_CONTEXT_MASK + 1, sizeof(mb_ucx_context_t *));
        if (profile.by_context == NULL) {
            return; /* the rank leaves no file, so the profile is marked partial */
        }
    }
    mb_recording_start(profile.recording, launch.rank, launch.ranks);
}

/* Open MPI makes a worker even where another PML then wins, but connects only the winner's. */
void mb_ucx_profile_note_connection(const void *queues) {
    if (queues == profile.queues && !profile.has_started) {
        start();
    }
}

void mb_ucx_worker_destroyed(const void *queues) {
    if (queues == profile.queues) {
        mb_recording_finish();
        mb_ucx_add_detours(&mb_ucx_state, -(int)profile.recording.counts);
        profile.queues = NULL;
        mb_ucx_profiled_queues = NULL;
    }
}

static void name_engine(mb_profile_row_t *row) {
    snprintf(row->engine, sizeof row->engine, "%s", mb_ucx_name_engine(&mb_ucx_state));
}

void mb_ucx_profile_note_engine(void) {
    for (size_t id = 0; mb_ucx_profiled_queues && profile.by_context && id <= MB_UCX_CONTEXT_MASK;
         id++) {
        if (profile.by_context[id] != NULL && profile.by_context[id] != &without_row) {
            name_engine(profile.by_context[id]->recorder.row);
        }
    }
}

static void describe_row(mb_profile_row_t *row) {
    static const char *const predefined[] = {"MPI_COMM_WORLD", "MPI_COMM_SELF"};
    if (row->id < sizeof predefined / sizeof *predefined) {
        snprintf(row->name, sizeof row->name, "%s", predefined[row->id]);
        row->size = row->id == 0 ? (uint64_t)profile.ranks : 1;
    }
    name_engine(row);
    /* The call that first meets a context differs between ranks, and its label must not. */
    row->origin[0] = '\0';
}

static __attribute__((noinline)) mb_ucx_context_t *add_context(uint64_t id) {
    mb_ucx_context_t *context = calloc(1, sizeof *context);
    if (context == NULL || !mb_recorder_attach(&context->recorder, id, 0)) {
        free(context);
        return &without_row;
    }
    describe_row(context->recorder.row);
    return context;
}

mb_ucx_context_t *mb_ucx_profile_find(uint64_t tag) {
    if (!profile.has_started) {
        start(); /* a quicker rank's message has come before our first connection */
    }
    if (profile.by_context == NULL) {
        return NULL;
    }
    mb_ucx_context_t **place = &profile.by_context[tag & MB_UCX_CONTEXT_MASK];
    if (*place == NULL) {
        *place = add_context(tag & MB_UCX_CONTEXT_MASK);
    }
    return *place != &without_row ? *place : NULL;
}
