/*
 * The preloaded library's entry points. Each call has both its names, because Fortran bindings go
 * straight to PMPI_, and each passes on to the next library's same name, so other tools still work.
 */
#include <dlfcn.h>

#include "probe/pmpi/pmpi.h"
#include "probe/store.h"

/* A call that another tool or the library makes from inside one of these is not counted again. */
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_inside;

/* clang-format off */
#define WRAP_AS(name, parameters, arguments, before, after)                                        \
    __attribute__((visibility("default"))) int name parameters {                                   \
        static __typeof__(name) *_Atomic next;                                                     \
        if (next == NULL) {                                                                        \
            next = __extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name);                     \
        }                                                                                          \
        if (is_inside) {                                                                           \
            return next arguments;                                                                 \
        }                                                                                          \
        is_inside = true;                                                                          \
        before; /* NOLINT(bugprone-macro-parentheses) */                                           \
        int code = next arguments;                                                                 \
        after; /* NOLINT(bugprone-macro-parentheses) */                                            \
        is_inside = false;                                                                         \
        return code;                                                                               \
    }

#define WRAP_AROUND(call, parameters, arguments, before, after)                                    \
    WRAP_AS(MPI_##call, parameters, arguments, before, after)                                      \
    WRAP_AS(PMPI_##call, parameters, arguments, before, after)

/* Only a call that succeeded is known to have had valid arguments. */
#define WRAP(call, parameters, arguments, note)                                                    \
    WRAP_AROUND(call, parameters, arguments, (void)0, code == MPI_SUCCESS ? (note) : (void)0)

#define MESSAGE(buffer_t, count_t, prefix)                                                         \
    buffer_t prefix##_buffer, count_t prefix##_count, MPI_Datatype prefix##_type,                  \
    int prefix##_peer, int prefix##_tag
#define PASS(prefix) prefix##_buffer, prefix##_count, prefix##_type, prefix##_peer, prefix##_tag
#define NOTE_SEND mb_pmpi_note_send(comm, out_peer, out_count, out_type)
#define NOTE_RECEIVE(request) mb_pmpi_note_receive(comm, in_peer, in_tag, request)

#define WRAP_SEND(call, count_t)                                                                   \
    WRAP(call, (MESSAGE(const void *, count_t, out), MPI_Comm comm), (PASS(out), comm), NOTE_SEND)

#define WRAP_ISEND(call, count_t)                                                                  \
    WRAP(call, (MESSAGE(const void *, count_t, out), MPI_Comm comm, MPI_Request *last),            \
         (PASS(out), comm, last), NOTE_SEND)

/* The last parameter of these three is a status or a request. `request` names it, or is NULL. */
#define WRAP_RECV(call, count_t, last_t, request)                                                  \
    WRAP(call, (MESSAGE(void *, count_t, in), MPI_Comm comm, last_t last), (PASS(in), comm, last), \
         NOTE_RECEIVE(request))

#define WRAP_SENDRECV(call, count_t, last_t, request)                                              \
    WRAP(call, (MESSAGE(const void *, count_t, out), MESSAGE(void *, count_t, in), MPI_Comm comm,  \
                last_t last),                                                                      \
         (PASS(out), PASS(in), comm, last), (NOTE_SEND, NOTE_RECEIVE(request)))

#define WRAP_REPLACE(call, count_t, last_t, request)                                               \
    WRAP(call, (MESSAGE(void *, count_t, out), int in_peer, int in_tag, MPI_Comm comm,             \
                last_t last),                                                                      \
         (PASS(out), in_peer, in_tag, comm, last), (NOTE_SEND, NOTE_RECEIVE(request)))

#define WRAP_TRANSFERS(suffix, count_t)                                                            \
    WRAP_SEND(Send##suffix, count_t)                                                               \
    WRAP_SEND(Bsend##suffix, count_t)                                                              \
    WRAP_SEND(Rsend##suffix, count_t)                                                              \
    WRAP_SEND(Ssend##suffix, count_t)                                                              \
    WRAP_ISEND(Isend##suffix, count_t)                                                             \
    WRAP_ISEND(Ibsend##suffix, count_t)                                                            \
    WRAP_ISEND(Irsend##suffix, count_t)                                                            \
    WRAP_ISEND(Issend##suffix, count_t)                                                            \
    WRAP_ISEND(Send_init##suffix, count_t)                                                         \
    WRAP_RECV(Recv##suffix, count_t, MPI_Status *, NULL)                                           \
    WRAP_RECV(Irecv##suffix, count_t, MPI_Request *, last)                                         \
    WRAP_RECV(Recv_init##suffix, count_t, MPI_Request *, last)                                     \
    WRAP_SENDRECV(Sendrecv##suffix, count_t, MPI_Status *, NULL)                                   \
    WRAP_REPLACE(Sendrecv_replace##suffix, count_t, MPI_Status *, NULL)

#define WRAP_COMPLETION(call, parameters, arguments, requests, count)                              \
    WRAP_AROUND(call, parameters, arguments,                                                       \
                mb_requests_t earlier; mb_pmpi_remember(&earlier, requests, count),                \
                mb_pmpi_note_freed(&earlier, requests))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
WRAP(Init, (int *argc, char ***argv), (argc, argv), mb_pmpi_start())
WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided),
     (argc, argv, required, provided), mb_pmpi_start())
WRAP(Finalize, (void), (), mb_profile_finish())

WRAP_TRANSFERS(, int)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
WRAP_SENDRECV(Isendrecv, int, MPI_Request *, last)
WRAP_REPLACE(Isendrecv_replace, int, MPI_Request *, last)
#endif
/* The large-count calls, which mpi4py prefers where they exist. */
#if MPI_VERSION >= 4
WRAP_TRANSFERS(_c, MPI_Count)
WRAP_SENDRECV(Isendrecv_c, MPI_Count, MPI_Request *, last)
WRAP_REPLACE(Isendrecv_replace_c, MPI_Count, MPI_Request *, last)
#endif

WRAP(Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status), (source, tag, comm, status),
     mb_pmpi_note_probe(comm, source, tag))
WRAP(Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
     (source, tag, comm, flag, status), mb_pmpi_note_probe(comm, source, tag))
WRAP(Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (source, tag, comm, message, status), mb_pmpi_note_receive(comm, source, tag, NULL))
WRAP(Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
               MPI_Status *status),
     (source, tag, comm, flag, message, status), mb_pmpi_note_probe(comm, source, tag))

WRAP_COMPLETION(Request_free, (MPI_Request *request), (request), request, 1)
WRAP_COMPLETION(Wait, (MPI_Request *request, MPI_Status *status), (request, status), request, 1)
WRAP_COMPLETION(Test, (MPI_Request *request, int *flag, MPI_Status *status),
                (request, flag, status), request, 1)
WRAP_COMPLETION(Waitall, (int count, MPI_Request all[], MPI_Status statuses[]),
                (count, all, statuses), all, count)
WRAP_COMPLETION(Testall, (int count, MPI_Request all[], int *flag, MPI_Status statuses[]),
                (count, all, flag, statuses), all, count)
WRAP_COMPLETION(Waitany, (int count, MPI_Request all[], int *index, MPI_Status *status),
                (count, all, index, status), all, count)
WRAP_COMPLETION(Testany, (int count, MPI_Request all[], int *index, int *flag, MPI_Status *status),
                (count, all, index, flag, status), all, count)
WRAP_COMPLETION(Waitsome, (int count, MPI_Request all[], int *done, int indices[],
                           MPI_Status statuses[]),
                (count, all, done, indices, statuses), all, count)
WRAP_COMPLETION(Testsome, (int count, MPI_Request all[], int *done, int indices[],
                           MPI_Status statuses[]),
                (count, all, done, indices, statuses), all, count)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */
