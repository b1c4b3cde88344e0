/*
 * The preloaded library's entry points. Each call has both its names, because Fortran bindings go
 * straight to PMPI_, and each passes on to the next library's same name, so other tools still work.
 */
#include <dlfcn.h>

#include "profiler/pmpi.h"
#include "profiler/store.h"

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

#define WRAP_SEND(call)                                                                            \
    WRAP(call, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,              \
                MPI_Comm comm),                                                                    \
         (buf, count, datatype, dest, tag, comm), mb_pmpi_note_send(comm, dest, count, datatype))

#define WRAP_ISEND(call)                                                                           \
    WRAP(call, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,              \
                MPI_Comm comm, MPI_Request *request),                                              \
         (buf, count, datatype, dest, tag, comm, request),                                         \
         mb_pmpi_note_send(comm, dest, count, datatype))

#define WRAP_IRECV(call)                                                                           \
    WRAP(call, (void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,   \
                MPI_Request *request),                                                             \
         (buf, count, datatype, source, tag, comm, request),                                       \
         mb_pmpi_note_receive(comm, source, tag, request))

#define WRAP_COMPLETION(call, parameters, arguments, requests, count)                              \
    WRAP_AROUND(call, parameters, arguments,                                                       \
                mb_requests_t earlier; mb_pmpi_remember(&earlier, requests, count),                \
                mb_pmpi_note_freed(&earlier, requests))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
WRAP(Init, (int *argc, char ***argv), (argc, argv), mb_pmpi_start())
WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided),
     (argc, argv, required, provided), mb_pmpi_start())
WRAP(Finalize, (void), (), mb_profile_finish())

WRAP_SEND(Send)
WRAP_SEND(Bsend)
WRAP_SEND(Rsend)
WRAP_SEND(Ssend)
WRAP_ISEND(Isend)
WRAP_ISEND(Ibsend)
WRAP_ISEND(Irsend)
WRAP_ISEND(Issend)
WRAP_ISEND(Send_init)
WRAP_IRECV(Irecv)
WRAP_IRECV(Recv_init)

WRAP(Recv, (void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
            MPI_Status *status),
     (buf, count, datatype, source, tag, comm, status),
     mb_pmpi_note_receive(comm, source, tag, NULL))
WRAP(Sendrecv, (const void *out, int out_count, MPI_Datatype out_type, int dest, int out_tag,
                void *in, int in_count, MPI_Datatype in_type, int source, int tag, MPI_Comm comm,
                MPI_Status *status),
     (out, out_count, out_type, dest, out_tag, in, in_count, in_type, source, tag, comm, status),
     (mb_pmpi_note_send(comm, dest, out_count, out_type),
      mb_pmpi_note_receive(comm, source, tag, NULL)))
WRAP(Sendrecv_replace, (void *buf, int count, MPI_Datatype datatype, int dest, int out_tag,
                        int source, int tag, MPI_Comm comm, MPI_Status *status),
     (buf, count, datatype, dest, out_tag, source, tag, comm, status),
     (mb_pmpi_note_send(comm, dest, count, datatype), mb_pmpi_note_receive(comm, source, tag, NULL)))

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

/* MPI-4's large-count calls, which mpi4py prefers where they exist. */
#if MPI_VERSION >= 4 && defined(MPICH_VERSION)
WRAP(Send_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
              MPI_Comm comm),
     (buf, count, datatype, dest, tag, comm), mb_pmpi_note_send(comm, dest, count, datatype))
WRAP(Isend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request *request),
     (buf, count, datatype, dest, tag, comm, request),
     mb_pmpi_note_send(comm, dest, count, datatype))
WRAP(Recv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
              MPI_Comm comm, MPI_Status *status),
     (buf, count, datatype, source, tag, comm, status),
     mb_pmpi_note_receive(comm, source, tag, NULL))
WRAP(Irecv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
               MPI_Comm comm, MPI_Request *request),
     (buf, count, datatype, source, tag, comm, request),
     mb_pmpi_note_receive(comm, source, tag, request))
WRAP(Recv_init_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                   MPI_Comm comm, MPI_Request *request),
     (buf, count, datatype, source, tag, comm, request),
     mb_pmpi_note_receive(comm, source, tag, request))
WRAP(Sendrecv_c, (const void *out, MPI_Count out_count, MPI_Datatype out_type, int dest,
                  int out_tag, void *in, MPI_Count in_count, MPI_Datatype in_type, int source,
                  int tag, MPI_Comm comm, MPI_Status *status),
     (out, out_count, out_type, dest, out_tag, in, in_count, in_type, source, tag, comm, status),
     (mb_pmpi_note_send(comm, dest, out_count, out_type),
      mb_pmpi_note_receive(comm, source, tag, NULL)))
WRAP(Sendrecv_replace_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int out_tag,
                          int source, int tag, MPI_Comm comm, MPI_Status *status),
     (buf, count, datatype, dest, out_tag, source, tag, comm, status),
     (mb_pmpi_note_send(comm, dest, count, datatype), mb_pmpi_note_receive(comm, source, tag, NULL)))
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */
