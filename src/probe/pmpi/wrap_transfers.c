/* The entry points of point-to-point calls. */
#include "probe/pmpi/requests.h"
#include "probe/pmpi/routine.h"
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
#define SEND (mb_transfer_t){out_peer, out_tag}
#define RECEIVE (mb_transfer_t){in_peer, in_tag, .is_receive = true}
#define BEGIN_SEND                                                                                 \
    mb_transfer_t send = SEND; mb_requests_begin(call, &send, comm, out_count, out_type)
#define BEGIN_RECEIVE(buffer)                                                                      \
    mb_transfer_t receive = RECEIVE;                                                               \
    mb_requests_begin(call, &receive, comm, buffer##_count, buffer##_type)
#define END_SEND(request)                                                                          \
    mb_requests_end(call, &send, code, comm, out_count, out_type, request, NULL)
#define END_RECEIVE(buffer, request, status)                                                       \
    mb_requests_end(call, &receive, code, comm, buffer##_count, buffer##_type, request, status)

/* This returns from the wrapper where it applies. */
#define TRY_ROUTINE(transfer, buffer, arguments, status)                                           \
    mb_transfer_t routine = transfer;                                                              \
    if (mb_routine_recall(call, &routine, comm, buffer##_count, buffer##_type)) {                  \
        mb_routine_begin(call, &routine);                                                          \
        int outcome = next arguments;                                                              \
        mb_routine_end(&routine, outcome, status);                                                 \
        return outcome;                                                                            \
    }

#define WRAP_SENDS(blocking, immediate, persistent, count_t)                                       \
    WRAP_AROUND(blocking, (MESSAGE(const void *, count_t, out), MPI_Comm comm), (PASS(out), comm), \
                TRY_ROUTINE(SEND, out, (PASS(out), comm), NULL) BEGIN_SEND, END_SEND(NULL))        \
    WRAP_AROUND(immediate,                                                                         \
                (MESSAGE(const void *, count_t, out), MPI_Comm comm, MPI_Request *request),        \
                (PASS(out), comm, request), BEGIN_SEND, END_SEND(request))                         \
    WRAP(persistent, (MESSAGE(const void *, count_t, out), MPI_Comm comm, MPI_Request *request),   \
         (PASS(out), comm, request),                                                               \
         mb_requests_note_persistent(call, SEND, comm, out_count, out_type, *request))

#define WRAP_RECEIVES(suffix, count_t)                                                             \
    WRAP_AROUND(Recv##suffix, (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Status *status),   \
                (PASS(in), comm, status), KEEP_STATUS;                                             \
                TRY_ROUTINE(RECEIVE, in, (PASS(in), comm, status), status) BEGIN_RECEIVE(in),      \
                END_RECEIVE(in, NULL, status))                                                     \
    WRAP_AROUND(Irecv##suffix, (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Request *request), \
                (PASS(in), comm, request), BEGIN_RECEIVE(in), END_RECEIVE(in, request, NULL))      \
    WRAP(Recv_init##suffix, (MESSAGE(void *, count_t, in), MPI_Comm comm, MPI_Request *request),   \
         (PASS(in), comm, request),                                                                \
         mb_requests_note_persistent(call, RECEIVE, comm, in_count, in_type, *request))

/* The libraries post the receive first. `ending` finishes it, given the name of its buffer. */
#define WRAP_EXCHANGES(plain, replacing, count_t, last_t, last, before, ending)                    \
    WRAP_AROUND(plain,                                                                             \
                (MESSAGE(const void *, count_t, out), MESSAGE(void *, count_t, in), MPI_Comm comm, \
                 last_t last),                                                                     \
                (PASS(out), PASS(in), comm, last),                                                 \
                before; BEGIN_RECEIVE(in); BEGIN_SEND, END_SEND(NULL); ending(in))                 \
    WRAP_AROUND(replacing,                                                                         \
                (MESSAGE(void *, count_t, out), int in_peer, int in_tag, MPI_Comm comm,            \
                 last_t last),                                                                     \
                (PASS(out), in_peer, in_tag, comm, last),                                          \
                before; BEGIN_RECEIVE(out); BEGIN_SEND, END_SEND(NULL); ending(out))
#define END_BLOCKING(buffer) END_RECEIVE(buffer, NULL, status)

#define WRAP_TRANSFERS(suffix, count_t)                                                            \
    WRAP_SENDS(Send##suffix, Isend##suffix, Send_init##suffix, count_t)                            \
    WRAP_SENDS(Bsend##suffix, Ibsend##suffix, Bsend_init##suffix, count_t)                         \
    WRAP_SENDS(Rsend##suffix, Irsend##suffix, Rsend_init##suffix, count_t)                         \
    WRAP_SENDS(Ssend##suffix, Issend##suffix, Ssend_init##suffix, count_t)                         \
    WRAP_RECEIVES(suffix, count_t)                                                                 \
    WRAP_EXCHANGES(Sendrecv##suffix, Sendrecv_replace##suffix, count_t, MPI_Status *,              \
                   status, KEEP_STATUS, END_BLOCKING)

/* MPICH leaves the status of these empty, so their wildcards are left to the replay. */
#define END_IMMEDIATE(buffer)                                                                      \
    receive.has_no_status = true; END_RECEIVE(buffer, request, NULL)
#define WRAP_IMMEDIATE_EXCHANGES(suffix, count_t)                                                  \
    WRAP_EXCHANGES(Isendrecv##suffix, Isendrecv_replace##suffix, count_t, MPI_Request *, request,  \
                   (void)0, END_IMMEDIATE)

#define WRAP_PARTITIONED(name, is_a_receive)                                                       \
    WRAP(name, (void *buffer, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag, \
                MPI_Comm comm, MPI_Info info, MPI_Request *request),                               \
         (buffer, partitions, count, type, peer, tag, comm, info, request),                        \
         mb_requests_note_persistent(call, (mb_transfer_t){peer, tag, is_a_receive, true}, comm,  \
                                     partitions * count, type, *request))

#define WRAP_PROBE(name, parameters, arguments, has_found, takes)                                  \
    WRAP_AROUND(name, parameters, arguments,                                                       \
                KEEP_STATUS; mb_transfer_begin_probe(call, comm, source, tag),                     \
                if (code == MPI_SUCCESS) {                                                         \
                    mb_transfer_note_probe(call, comm, source, tag, (has_found) ? status : NULL,  \
                                           takes);                                                 \
                })

/* The requests are `all`, and `done` of them have completed. */
#define WRAP_COMPLETION(name, parameters, arguments, count, status_count, done, indices)           \
    WRAP_AROUND(name, parameters, arguments,                                                       \
                mb_completion_t completion;                                                        \
                statuses = mb_completion_begin(call.thread, &completion, all, count, statuses,     \
                                               status_count),                                      \
                code == MPI_SUCCESS ? mb_completion_end(call.thread, &completion, done, indices)   \
                                    : mb_completion_end_freed(call.thread, &completion, all))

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
#ifdef MB_HAVE_NATIVE_PARTITIONED
WRAP_PARTITIONED(Psend_init, false)
WRAP_PARTITIONED(Precv_init, true)
#endif

WRAP_AROUND(Start, (MPI_Request *request), (request),
            mb_requests_note_starts(call, request, 1), (void)0)
WRAP_AROUND(Startall, (int count, MPI_Request all[]), (count, all),
            mb_requests_note_starts(call, all, count), (void)0)
WRAP_AROUND(Cancel, (MPI_Request *request), (request),
            mb_requests_note_cancel(call, request), (void)0)
WRAP_AROUND(Request_free, (MPI_Request *request), (request),
            mb_completion_t completion;
            mb_completion_begin(call.thread, &completion, request, 1, MPI_STATUS_IGNORE, 1),
            mb_completion_end_freed(call.thread, &completion, request))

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
