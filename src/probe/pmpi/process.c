#include "probe/pmpi/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/tuning.h"
#include "identify_mpi/pml.h"
#include "probe/pmpi/cards.h"
#include "probe/pmpi/clocks.h"
#include "probe/pmpi/communicators.h"
#include "probe/pmpi/sampler.h"
#include "probe/pmpi/threads.h"
#include "probe/pmpi/watcher.h"
#include "probe/store.h"
#include "trace/files.h"

static struct {
    bool has_begun, has_world, is_world_ending;
    atomic_int open; /* the world and the sessions that have not ended */
#ifdef MB_HAVE_SESSIONS
    MPI_Session first_session, latest_session;
#endif
} life;

/* What the driver learns of this MPI afterwards must be learnt under the job's own variables. */
static void store_settings(const char *folder) {
    int file = mb_file_create(folder, 0, "settings");
    if (file < 0) {
        return;
    }
    for (char **entry = environ; *entry != NULL; entry++) {
        static const char *const search_path[] = {"LD_LIBRARY_PATH=", NULL};
        if (mb_is_tuning_variable(*entry) || mb_starts_with_any(*entry, search_path)) {
            dprintf(file, "%s%c", *entry, '\0');
        }
    }
    close(file);
}

static void store_stack(const char *folder) {
    char *stack = mb_pmpi_insist(mb_libraries_describe_stack());
    int file = mb_file_create(folder, 0, "stack");
    if (file >= 0) {
        dprintf(file, "%s", stack);
        close(file);
    }
    free(stack);
}

static uint32_t number_level(int level) {
    return (uint32_t)((level >= MPI_THREAD_FUNNELED) + (level >= MPI_THREAD_SERIALIZED) +
                      (level >= MPI_THREAD_MULTIPLE));
}

static void note_levels(int asked, int given) {
    mb_times_header_t *times = mb_pmpi.times;
    if (number_level(given) >= times->level_given) {
        times->level_asked = number_level(asked);
        times->level_given = number_level(given);
    }
    mb_pmpi.is_threaded |= given == MPI_THREAD_MULTIPLE;
}

/* Going through the C library would make each reading of the coarse clock half as long again. */
static void call_clock_directly(void) {
#if defined(__x86_64__)
    void *kernel = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *direct = kernel == NULL ? NULL : dlsym(kernel, "__vdso_clock_gettime");
    if (direct != NULL) {
        *(void **)&mb_pmpi.read_clock = direct;
    }
#endif
}

static uint64_t find_wall_offset(void) {
    struct timespec day;
    clock_gettime(CLOCK_REALTIME, &day);
    return (uint64_t)day.tv_sec * 1000000000U + (uint64_t)day.tv_nsec - mb_clock_read_monotonic();
}

/* Where the files cannot be made, the program runs on unprofiled. */
static void begin(const char *folder, MPI_Group job) {
    int rank, ranks;
    PMPI_Group_rank(job, &rank);
    PMPI_Group_size(job, &ranks);
    life.has_begun = true;
    mb_libraries_update();
    if (rank == 0) {
        store_settings(folder);
        store_stack(folder);
    }
    mb_times_header_t *times = mb_times_open(folder, rank);
    if (times == NULL || !mb_profile_open(folder, "pmpi", rank, ranks)) {
        PMPI_Group_free(&job);
        return;
    }
    call_clock_directly();
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    times->tick_ns = (uint64_t)tick.tv_nsec;
    snprintf(times->pml, sizeof times->pml, "%.15s", mb_find_selected_pml(RTLD_DEFAULT));
    mb_pmpi.times = times;
    times->started_tick_ns = mb_read_tick_ns();
    times->wall_offset_ns = find_wall_offset();
    times->alive_ns = mb_clock_read_monotonic();
    mb_marks_open(folder, rank);
    mb_cards_read_at_start();
    mb_communicators_start(job);
    mb_sampler_start();
    mb_threads_join();
    mb_pmpi.is_recording = true;
}

static void start_trace(const char *folder, const mb_calls_header_t *job, uint64_t most_bytes) {
    int rank, ranks;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    mb_calls_header_t *trace = mb_calls_open(folder, rank, most_bytes);
    if (trace != NULL) {
        trace->job = job->job;
        trace->ranks = (uint64_t)ranks;
        trace->at_start = job->at_start;
        trace->started_ns = trace->ended_ns = mb_clock_read_monotonic();
        memcpy(trace->pml, mb_pmpi.times->pml, sizeof trace->pml);
        mb_pmpi.trace = trace;
    }
}

void mb_pmpi_start_world(int level_asked) {
    const char *folder = getenv(MB_FOLDER_VARIABLE), *cap = getenv(MB_TRACE_VARIABLE);
    if (folder == NULL || life.has_world) {
        return;
    }
    life.has_world = true;
    life.open++;
    uint64_t trace_bytes = cap == NULL ? 0 : strtoull(cap, NULL, 10);
    mb_calls_header_t job = {0};
    if (trace_bytes > 0) {
        mb_clock_calibrate();
        /* Before anything that can fail, because the other ranks wait for this one. */
        job.job = mb_clocks_meet();
        job.at_start = mb_clocks_align();
    }
    if (!life.has_begun) {
        MPI_Group world;
        PMPI_Comm_group(MPI_COMM_WORLD, &world);
        begin(folder, world);
    }
    if (mb_pmpi.is_recording) {
        mb_profile_resume();
        mb_watcher_start();
        int level_given;
        PMPI_Query_thread(&level_given);
        note_levels(level_asked, level_given);
        if (trace_bytes > 0) {
            start_trace(folder, &job, trace_bytes);
        }
        mb_communicators_add_world();
    }
}

/* A second alignment shows how far the clocks have drifted apart. */
void mb_pmpi_prepare_to_end_world(void) {
    if (life.is_world_ending) {
        return;
    }
    life.is_world_ending = true;
    mb_alignment_t alignment = mb_clocks_align();
    if (mb_pmpi.trace != NULL) {
        mb_pmpi.trace->at_end = alignment;
    }
}

#ifdef MB_HAVE_SESSIONS
static int ask_level(MPI_Session session) {
    static const char *const names[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED",
                                        "MPI_THREAD_SERIALIZED"};
    static const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED};
    MPI_Info info;
    char name[32] = "";
    int room = sizeof name, is_set;
    PMPI_Session_get_info(session, &info);
    PMPI_Info_get_string(info, "thread_level", &room, name, &is_set);
    PMPI_Info_free(&info);
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        if (strcmp(name, names[i]) == 0) {
            return levels[i];
        }
    }
    return MPI_THREAD_MULTIPLE;
}

void mb_pmpi_start_session(MPI_Session session) {
    const char *folder = getenv(MB_FOLDER_VARIABLE);
    if (folder == NULL || (life.open > 0 && session == life.latest_session)) {
        return;
    }
    life.latest_session = session;
    life.open++;
    MPI_Group job;
    if (!life.has_begun &&
        PMPI_Group_from_session_pset(session, "mpi://WORLD", &job) == MPI_SUCCESS) {
        life.first_session = session;
        begin(folder, job);
    }
    if (mb_pmpi.is_recording) {
        mb_profile_resume();
        mb_watcher_start();
        int level = ask_level(session);
        note_levels(level, level);
    }
}

void mb_pmpi_prepare_to_end_session(const MPI_Session *session) {
    if (mb_pmpi.is_recording && session != NULL && *session == life.first_session) {
        mb_communicators_forget_job();
    }
    life.latest_session = MPI_SESSION_NULL;
}
#endif

/* Sessions can start again after all have ended, so only the world's end stops the recorder. */
void mb_pmpi_end_one(void) {
    if (--life.open > 0) {
        return;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    mb_pmpi.times->peak_resident_bytes = (uint64_t)usage.ru_maxrss * 1024;
    if (mb_pmpi.trace != NULL) {
        mb_pmpi.trace->ended_ns = mb_clock_read_monotonic();
    }
    mb_calls_stop(MB_TRACE_COMPLETE);
    mb_cards_read_at_end();
    mb_watcher_stop();
    mb_pmpi_note_life(mb_clock_read_monotonic());
    mb_profile_finish();
    if (life.has_world) {
        mb_pmpi.is_recording = false;
        mb_sampler_stop();
    }
}
