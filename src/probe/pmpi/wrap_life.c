/* The entry points that start and end MPI, and the one that connects the recorder. */
#include "probe/pmpi/process.h"
#include "probe/pmpi/sampler.h"
#include "probe/pmpi/wrap.h"
#include "probe/pmpi/wrap_others.h"

mb_entry_point_t mb_wrappers[MB_FUNCTIONS][MB_NAMES];

static void mark_count(bool begins) {
    if (mb_thread != NULL) {
        mb_pmpi_lock();
        mb_calls_add((mb_call_t){.time_ns = mb_thread->traced.looked_ns,
                                 .kind = begins ? MB_CALL_BEGIN_COUNT : MB_CALL_END_COUNT});
        mb_pmpi_unlock();
    }
}

__attribute__((visibility("default"))) void matchbench_connect(mb_connection_t *connection) {
    for (int function = 0; function < MB_FUNCTIONS; function++) {
        for (int name = 0; name < MB_NAMES; name++) {
            mb_entry_point_t *target = &connection->targets[function][name];
            mb_entry_point_t special = mb_wrappers[function][name];
            mb_next[function][name] = *target;
            if (*target != NULL) {
                *target = special != NULL ? special : mb_plain_wrappers[function][name];
            }
        }
    }
    connection->release_signal = mb_sampler_release_signal;
    connection->keep_unblocked = mb_sampler_keep_unblocked;
    connection->mark_count = mark_count;
}

/* clang-format off */
#define WRAP_START(name, parameters, arguments, start)                                             \
    WRAP_WITH(name, parameters,                                                                    \
        int code = next arguments;                                                                 \
        if (code == MPI_SUCCESS) {                                                                 \
            start; /* NOLINT(bugprone-macro-parentheses) */                                        \
        }                                                                                          \
        return code;)

/* The run ends after the call, which may run the program's callbacks and wait for other ranks. */
#define WRAP_END(name, parameters, arguments, prepare)                                             \
    WRAP_WITH(name, parameters,                                                                    \
        mb_call_in_progress_t call;                                                                \
        bool is_recorded = mb_call_enter(&call, MB_FUNCTION_##name, MB_OWN_RETURN);                \
        prepare; /* NOLINT(bugprone-macro-parentheses) */                                          \
        int code = next arguments;                                                                 \
        if (is_recorded) {                                                                         \
            mb_call_leave(&call);                                                                 \
            mb_pmpi_end_one();                                                                     \
        }                                                                                          \
        return code;)

WRAP_START(Init, (int *argc, char ***argv), (argc, argv), mb_pmpi_start_world(MPI_THREAD_SINGLE))
WRAP_START(Init_thread, (int *argc, char ***argv, int required, int *provided),
           (argc, argv, required, provided), mb_pmpi_start_world(required))
WRAP_END(Finalize, (void), (), mb_pmpi_prepare_to_end_world())

#ifdef MB_HAVE_SESSIONS
WRAP_START(Session_init, (MPI_Info info, MPI_Errhandler handler, MPI_Session *session),
           (info, handler, session), mb_pmpi_start_session(*session))
WRAP_END(Session_finalize, (MPI_Session *session), (session),
         mb_pmpi_prepare_to_end_session(session))
#endif
/* clang-format on */
