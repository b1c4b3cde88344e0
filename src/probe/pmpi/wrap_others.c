/* The entry points of all other functions, whose arguments are passed on as plain words. */
#include "probe/pmpi/wrap_others.h"

#include <string.h>

#include "probe/pmpi/bytes.h"
#include "probe/pmpi/collectives.h"
#include "probe/pmpi/requests.h"
#include "probe/pmpi/wrap.h"

enum { MOST_ARGUMENTS = 13 };

/* Passing more words than a function takes does no harm. */
static int pass_on(mb_entry_point_t next, const mb_word_t *w) {
    typedef int (*widest_t)(mb_word_t, mb_word_t, mb_word_t, mb_word_t, mb_word_t, mb_word_t,
                            mb_word_t, mb_word_t, mb_word_t, mb_word_t, mb_word_t, mb_word_t,
                            mb_word_t);
    return ((widest_t)next)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                            w[11], w[12]);
}

static __attribute__((noinline)) int record(mb_function_id_t function, int name, mb_return_t from,
                                            const mb_word_t *words) {
    MB_UNTIL_END_OF_SCOPE mb_call_in_progress_t call = {NULL};
    if (!mb_call_enter(&call, function, from)) {
        return pass_on(mb_next[function][name], words);
    }
    const mb_function_t *known = &mb_functions[function];
    const char *comm_letter = strchr(known->signature, 'c');
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is an int or a pointer */
    MPI_Comm comm = comm_letter ? (MPI_Comm)words[comm_letter - known->signature] : MPI_COMM_NULL;
    if (comm_letter != NULL) {
        mb_uses_find(call.thread, comm); /* so that its samples count for that communicator */
        uint64_t moment = call.thread->record->entered_tick_ns - mb_pmpi.times->started_tick_ns;
        call.site->record->moments += moment >> MB_MOMENT_SHIFT;
    }
    bool is_collective = known->flow != MB_FLOW_NONE && comm_letter != NULL;
    if (is_collective) { /* a root comes just before the communicator */
        mb_collectives_enter(call, comm, (int)words[comm_letter - known->signature - 1]);
    }
    /* While a call blocks, another thread may free its datatype or its communicator. */
    bool counts_first = mb_pmpi.is_threaded;
    uint64_t bytes = counts_first ? mb_count_call_bytes(known, words, comm) : 0;
    int code = pass_on(mb_next[function][name], words);
    if (code == MPI_SUCCESS) {
        call.site->record->bytes += counts_first ? bytes : mb_count_call_bytes(known, words, comm);
    }
    if (code == MPI_SUCCESS && is_collective && known->name[strlen("MPI_")] == 'I') {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the request comes last */
        const MPI_Request *request = (MPI_Request *)words[strlen(known->signature) - 1];
        mb_requests_note_collective(call.thread, *request);
    }
    return code;
}

/* clang-format off */
#define WITHOUT_BRACKETS(...) __VA_ARGS__
#define DEFINE_AS(prefix, name, signature, parameters, arguments)                                  \
    static int wrap_##prefix##_##name parameters {                                                 \
        _Static_assert(sizeof(signature) - 1 <= MOST_ARGUMENTS, "pass_on must take them all");     \
        const mb_word_t words[1 + MOST_ARGUMENTS] = {0, WITHOUT_BRACKETS arguments};               \
        return record(MB_FUNCTION_##name, MB_AS_##prefix, MB_OWN_RETURN, words + 1);               \
    }
#define DEFINE(name, manner, bytes, flow, signature, parameters, arguments)                        \
    DEFINE_AS(MPI, name, signature, parameters, arguments)                                         \
    DEFINE_AS(PMPI, name, signature, parameters, arguments)
#define LIST(name, ...) {(mb_entry_point_t)wrap_MPI_##name, (mb_entry_point_t)wrap_PMPI_##name},

MB_MPI_FUNCTIONS(DEFINE)

const mb_entry_point_t mb_plain_wrappers[MB_FUNCTIONS][MB_NAMES] = {MB_MPI_FUNCTIONS(LIST)};
/* clang-format on */
