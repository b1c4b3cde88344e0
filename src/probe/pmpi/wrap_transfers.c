/* The entry points of point-to-point calls. */
#include "probe/pmpi/requests.h"
#include "probe/pmpi/wrap.h"

static MPI_Status *insist_on_status(MPI_Status *given, MPI_Status *ours) {
    return given == MPI_STATUS_IGNORE ? ours : given;
}

/* clang-format off */
#define MESSAGE(buffer_t, count_t, prefix)                                                         \
    buffer_t prefix##_buffer, count_t prefix##_count, MPI_Datatype prefix##_type,                  \
    int prefix##_peer, int prefix##_tag
#define PASS(prefix) prefix##_buffer, prefix##_count, prefix##_type, prefix##_peer, prefix##_tag

#define KEEP_STATUS MPI_Status ours; status = insist_on_status(status, &ours)
#define BEGIN_SEND mb_transfer_t send = mb_requests_begin(comm, false, out_peer, out_tag)
#define BEGIN_RECEIVE mb_transfer_t receive = mb_requests_begin(comm, true, in_peer, in_tag)
#define END_SEND(request) mb_requests_end_send(&send, code, comm, out_count, out_type, request)
#define END_RECEIVE(request, status) mb_requests_end_receive(&receive, code, comm, request, status)

#define WRAP_SENDS(blocking, immediate, persistent, count_t)                                       \
    WRAP_AROUND(blocking, MB_LOOKS_IF_IT_WAITS,                                                    \
                (MESSAGE(const void *, count_t, out), MPI_Comm comm), (PASS(out), comm),           \
                BEGIN_SEND, END_SEND(NULL))                                                        \
    WRAP_AROUND(immediate, MB_NEVER_LOOKS,                                                         \
                (MESSAGE(const void *, count_t, out), MPI_Comm comm, MPI_Request *request),        \
                (PASS(out), comm, request), BEGIN_SEND, END_SEND(request))                         \
    WRAP(persistent, MB_NEVER_LOOKS,                                                               \
         (MESSAGE(const void *, count_t, out), MPI_Comm comm, MPI_Request *request),               \
         (PASS(out), comm, request),                                                               \
         mb_requests_note_persistent(comm, (mb_transfer_t){.peer = out_peer, .tag = out_tag},      \
                                     out_count, out_type, *request))

#define WRAP_RECEIVES(suffix, count_t)                                                             \
    WRAP_AROUND(Recv##suffix, MB_LOOKS,                                                            \
                (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Status *status),                 \
                (PASS(in), comm, status), KEEP_STATUS; BEGIN_RECEIVE, END_RECEIVE(NULL, status))   \
    WRAP_AROUND(Irecv##suffix, MB_NEVER_LOOKS,                                                     \
                (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Request *request),               \
                (PASS(in), comm, request), BEGIN_RECEIVE, END_RECEIVE(request, NULL))              \
    WRAP(Recv_init##suffix, MB_NEVER_LOOKS,                                                        \
         (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Request *request),                      \
         (PASS(in), comm, request),                                                                \
         mb_requests_note_persistent(                                                              \
             comm, (mb_transfer_t){.is_receive = true, .peer = in_peer, .tag = in_tag}, 0,         \
             in_type, *request))

/* The libraries post the receive first. */
#define WRAP_EXCHANGES(plain, replacing, count_t, looking, last_t, last, before, after)            \
    WRAP_AROUND(plain, looking,                                                                    \
                (MESSAGE(const void *, count_t, out), MESSAGE(void *, count_t, in), MPI_Comm comm, \
                 last_t last),                                                                     \
                (PASS(out), PASS(in), comm, last),                                                 \
                before; BEGIN_RECEIVE; BEGIN_SEND, END_SEND(NULL); after)                          \
    WRAP_AROUND(replacing, looking,                                                                \
                (MESSAGE(void *, count_t, out), int in_peer, int in_tag, MPI_Comm comm,            \
                 last_t last),                                                                     \
                (PASS(out), in_peer, in_tag, comm, last),                                          \
                before; BEGIN_RECEIVE; BEGIN_SEND, END_SEND(NULL); after)

#define WRAP_TRANSFERS(suffix, count_t)                                                            \
    WRAP_SENDS(Send##suffix, Isend##suffix, Send_init##suffix, count_t)                            \
    WRAP_SENDS(Bsend##suffix, Ibsend##suffix, Bsend_init##suffix, count_t)                         \
    WRAP_SENDS(Rsend##suffix, Irsend##suffix, Rsend_init##suffix, count_t)                         \
    WRAP_SENDS(Ssend##suffix, Issend##suffix, Ssend_init##suffix, count_t)                         \
    WRAP_RECEIVES(suffix, count_t)                                                                 \
    WRAP_EXCHANGES(Sendrecv##suffix, Sendrecv_replace##suffix, count_t, MB_LOOKS, MPI_Status *,    \
                   status, KEEP_STATUS, END_RECEIVE(NULL, status))

/* MPICH leaves the status of these empty, so their wildcards are left to the replay. */
#define WRAP_IMMEDIATE_EXCHANGES(suffix, count_t)                                                  \
    WRAP_EXCHANGES(Isendrecv##suffix, Isendrecv_replace##suffix, count_t, MB_NEVER_LOOKS,          \
                   MPI_Request *, request, (void)0,                                                \
                   if (code == MPI_SUCCESS) { receive.call = NULL; } END_RECEIVE(request, NULL))

#define WRAP_PROBE(call, parameters, arguments, has_found, takes)                                  \
    WRAP_AROUND(call, MB_LOOKS, parameters, arguments, KEEP_STATUS,                                \
                if (code == MPI_SUCCESS) {                                                         \
                    mb_transfer_note_probe(comm, source, tag, (has_found) ? status : NULL, takes); \
                })

/* The requests are `all`, and `done` of them have completed. */
#define WRAP_COMPLETION(call, parameters, arguments, count, status_count, done, indices)           \
    WRAP_AROUND(call, MB_LOOKS, parameters, arguments,                                             \
                mb_completion_t completion;                                                        \
                statuses = mb_completion_begin(&completion, all, count, statuses, status_count),   \
                code == MPI_SUCCESS ? mb_completion_end(&completion, done, indices)                \
                                    : mb_completion_end_freed(&completion, all))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
WRAP_TRANSFERS(, int)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
WRAP_IMMEDIATE_EXCHANGES(, int)
#endif
/* The large-count calls, which mpi4py prefers where they exist. */
#if MPI_VERSION >= 4
WRAP_TRANSFERS(_c, MPI_Count)
WRAP_IMMEDIATE_EXCHANGES(_c, MPI_Count)
#endif

WRAP_AROUND(Start, MB_NEVER_LOOKS, (MPI_Request *request), (request),
            mb_requests_note_starts(request, 1), (void)0)
WRAP_AROUND(Startall, MB_NEVER_LOOKS, (int count, MPI_Request all[]), (count, all),
            mb_requests_note_starts(all, count), (void)0)
WRAP_AROUND(Cancel, MB_NEVER_LOOKS, (MPI_Request *request), (request),
            mb_requests_note_cancel(request), (void)0)
WRAP_AROUND(Request_free, MB_NEVER_LOOKS, (MPI_Request *request), (request),
            mb_completion_t completion;
            mb_completion_begin(&completion, request, 1, MPI_STATUS_IGNORE, 1),
            mb_completion_end_freed(&completion, request))

WRAP_PROBE(Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status),
           (source, tag, comm, status), true, false)
WRAP_PROBE(Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
           (source, tag, comm, flag, status), *flag, false)
WRAP_PROBE(Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
           (source, tag, comm, message, status), true, true)
WRAP_PROBE(Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                     MPI_Status *status),
           (source, tag, comm, flag, message, status), *flag, true)

WRAP_COMPLETION(Wait, (MPI_Request *all, MPI_Status *statuses), (all, statuses), 1, 1, 1, NULL)
WRAP_COMPLETION(Test, (MPI_Request *all, int *flag, MPI_Status *statuses), (all, flag, statuses),
                1, 1, *flag ? 1 : 0, NULL)
WRAP_COMPLETION(Waitall, (int count, MPI_Request all[], MPI_Status statuses[]),
                (count, all, statuses), count, count, count, NULL)
WRAP_COMPLETION(Testall, (int count, MPI_Request all[], int *flag, MPI_Status statuses[]),
                (count, all, flag, statuses), count, count, *flag ? count : 0, NULL)
WRAP_COMPLETION(Waitany, (int count, MPI_Request all[], int *index, MPI_Status *statuses),
                (count, all, index, statuses), count, 1, *index == MPI_UNDEFINED ? 0 : 1, index)
WRAP_COMPLETION(Testany, (int count, MPI_Request all[], int *index, int *flag,
                          MPI_Status *statuses),
                (count, all, index, flag, statuses), count, 1,
                *flag && *index != MPI_UNDEFINED ? 1 : 0, index)
WRAP_COMPLETION(Waitsome, (int count, MPI_Request all[], int *done, int indices[],
                           MPI_Status statuses[]),
                (count, all, done, indices, statuses), count, count,
                *done == MPI_UNDEFINED ? 0 : *done, indices)
WRAP_COMPLETION(Testsome, (int count, MPI_Request all[], int *done, int indices[],
                           MPI_Status statuses[]),
                (count, all, done, indices, statuses), count, count,
                *done == MPI_UNDEFINED ? 0 : *done, indices)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */
