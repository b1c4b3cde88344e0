/*
 * Partitioned sends on any MPI-3 library, after "Finepoints: Partitioned Multithreaded MPI
 * Communication" (Grant, Dosanjh, Levenhagen, Brightwell and Skjellum).
 * docs/reference/finepoints.md is the manual.
 *
 * Requests  MPI_Start, MPI_Wait, MPI_Test, their array forms, MPI_Request_get_status and
 *           MPI_Request_free accept them. Link this library before the MPI library.
 * Buffers   Stay the caller's, and must live until the request is freed. At most 2^31 - 1 bytes.
 * Threads   Any thread may make the ready calls, at any thread level. A ready call that starts no
 *           transfer takes no lock.
 * Errors    Go to the communicator's error handler, and are returned as MPI error classes. A call
 *           that is refused changes nothing.
 */
#ifndef MATCHBENCH_FINEPOINTS_H
#define MATCHBENCH_FINEPOINTS_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FP_MAX_PARTITIONS (1 << 22)

/*
 * Collective, once for each intracommunicator, before its first initialisation call. Freeing the
 * communicator or finalising MPI undoes it. The info key finepoints_transport, or the variable
 * FINEPOINTS_TRANSPORT, is auto, rma or sends.
 */
int FP_Setup(MPI_Comm comm, MPI_Info info);

/*
 * The cheap way, which finepoints_mpi4.h takes. On MPI_COMM_WORLD it is FP_Setup. Any communicator
 * that it is called on afterwards shares what the world has, for one small reduction. MPI_COMM_SELF
 * and duplicates then need no call. It passes over MPI_COMM_NULL and intercommunicators.
 */
int FP_Setup_shared(MPI_Comm comm);

/* For tools: the library's own communicator for `comm`, on which every round's messages are
 * matched. */
int FP_Get_round_comm(MPI_Comm comm, MPI_Comm *round_comm);

/*
 * The paper's calls. Their requests need no start. A send is ready for the next round as soon as a
 * wait has returned; a receive opens its buffer again at the next start, wait, test or FP_Parrived.
 *
 * Info keys of a send:    finepoints_aggregate (bytes), finepoints_timeout_us
 * Info key of a receive:  finepoints_partitions, for FP_Parrived
 */
int FP_Partitioned_send_init(const void *buf, int count, MPI_Datatype type, int target, int tag,
                             int partitions, MPI_Info info, MPI_Comm comm, MPI_Request *request);
int FP_Partitioned_recv_init(void *buf, int count, MPI_Datatype type, int source, int tag,
                             MPI_Info info, MPI_Comm comm, MPI_Request *request);

/*
 * Elements `offset` to `offset + count - 1` are ready, and count as one partition. `buf` is the
 * whole buffer or that part of it, and `type` is the request's own.
 */
int FP_Pready_at(const void *buf, int count, MPI_Datatype type, int offset, MPI_Request *request);

/* One message, sent at the last ready call, for an ordinary receive. Needs no FP_Setup. */
int FP_Ipsend(const void *buf, int count, MPI_Datatype type, int target, int tag, int partitions,
              MPI_Info info, MPI_Comm comm, MPI_Request *request);

/* MPI-4's calls. Their requests need a start for every round, and take no wildcards. */
int FP_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype type, int target,
                  int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int FP_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype type, int source,
                  int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int FP_Pready(int partition, MPI_Request request);
int FP_Pready_range(int first, int last, MPI_Request request);
int FP_Pready_list(int length, const int partitions[], MPI_Request request);
int FP_Parrived(MPI_Request request, int partition, int *flag);

typedef enum {
    FP_TRANSPORT_UNDECIDED, /* the two ends have not met yet */
    FP_TRANSPORT_RMA,
    FP_TRANSPORT_SENDS,
    FP_TRANSPORT_ONE_SEND, /* FP_Ipsend */
} FP_Transport;

typedef struct {
    FP_Transport transport;
    long long transfers; /* puts and sends of data by this end, since its initialisation */
} FP_Statistics;

int FP_Get_statistics(MPI_Request request, FP_Statistics *statistics);

#ifdef __cplusplus
}
#endif

/* The paper's names. Macros, so that no symbol clashes with an MPI that has its own. */
#ifndef FINEPOINTS_NO_PAPER_NAMES
#define MPIX_Partitioned_send_init FP_Partitioned_send_init
#define MPIX_Partitioned_recv_init FP_Partitioned_recv_init
#define MPIX_Pready FP_Pready_at
#define MPIX_Ipsend FP_Ipsend
#endif

#endif
