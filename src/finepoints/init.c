/* The calls that make a request. */
#include <stdlib.h>

#include "finepoints/meeting.h"
#include "finepoints/progress.h"
#include "finepoints/receiver.h"
#include "finepoints/registry.h"
#include "finepoints/rounds.h"
#include "finepoints/sender.h"
#include "finepoints/setup.h"

typedef struct {
    bool sends, is_papers, is_one_send;
    const void *buffer;
    MPI_Count elements;
    MPI_Datatype type;
    int peer, tag;
    int64_t partitions;
    MPI_Info info;
    MPI_Comm comm;
} wish_t;

static int check_envelope(const wish_t *wish) {
    int ranks, is_inter, *tag_bound, found;
    bool takes_wildcards = wish->is_papers && !wish->sends;
    if (wish->comm == MPI_COMM_NULL) {
        return MPI_ERR_COMM;
    }
    MPI_Comm_test_inter(wish->comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(wish->comm, &ranks);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_bound, &found);
    if ((wish->peer < 0 || wish->peer >= ranks) && wish->peer != MPI_PROC_NULL &&
        !(takes_wildcards && wish->peer == MPI_ANY_SOURCE)) {
        return MPI_ERR_RANK;
    }
    if ((wish->tag < 0 || wish->tag > *tag_bound) &&
        !(takes_wildcards && wish->tag == MPI_ANY_TAG)) {
        return MPI_ERR_TAG;
    }
    return wish->partitions < 1 || wish->partitions > FP_MAX_PARTITIONS ? MPI_ERR_ARG : MPI_SUCCESS;
}

/* It counts as met until it has really entered the meeting, so that a failure can just free it. */
static fp_channel_t *allocate(const wish_t *wish, fp_comm_t *comm) {
    fp_channel_t *channel = malloc(sizeof *channel);
    if (channel == NULL) {
        return NULL;
    }
    *channel = (fp_channel_t){
        .comm = comm,
        .user_comm = wish->comm,
        .handle = MPI_REQUEST_NULL,
        .sends = wish->sends,
        .rearms = wish->is_papers,
        .peer = wish->peer,
        .tag = wish->tag,
        .partitions = (uint32_t)wish->partitions,
        .is_unused = true,
        .has_met = true,
        .sender.go = MPI_REQUEST_NULL,
    };
    for (int i = 0; i <= FP_MAX_SEGMENTS; i++) {
        channel->transfers[i] = MPI_REQUEST_NULL;
    }
    if (comm != NULL) {
        comm->user = wish->comm;
        comm->users++;
        comm->wire->channels++;
    }
    return channel;
}

static int seek_peer(fp_channel_t *channel, MPI_Comm user) {
    fp_wire_t *wire = channel->comm->wire;
    channel->own = (fp_greeting_t){
        .comm_id = channel->comm->id,
        .serial = ++wire->channels_so_far,
        .is_offer = !channel->sends,
        .first_tag = fp_wire_take_tags(wire),
        .elements = (int64_t)channel->layout.elements,
        .element_size = (int64_t)channel->layout.element_size,
        .partitions = channel->partitions,
    };
    if (channel->own.first_tag == 0) {
        return MPI_ERR_OTHER;
    }
    MPI_Comm_rank(user, &channel->own.rank);
    if (channel->peer != MPI_ANY_SOURCE) {
        channel->peer_on_wire = fp_wire_translate(wire, user, channel->peer);
    }
    channel->has_met = false;
    if (!fp_meeting_enter(channel)) {
        channel->has_met = true;
        return MPI_ERR_NO_MEM;
    }
    fp_meeting_poll(wire);
    return MPI_SUCCESS;
}

static int create(const wish_t *wish, fp_comm_t *comm, MPI_Request *request) {
    uint64_t aggregate = 0, timeout_us = 0;
    if (!fp_info_get_number(wish->info, "finepoints_aggregate", &aggregate) ||
        !fp_info_get_number(wish->info, "finepoints_timeout_us", &timeout_us)) {
        return MPI_ERR_INFO_VALUE;
    }
    fp_channel_t *channel = allocate(wish, comm);
    if (channel == NULL) {
        return MPI_ERR_NO_MEM;
    }
    int error = fp_layout_init(&channel->layout, wish->buffer, wish->elements, wish->type);
    if (error == MPI_SUCCESS &&
        !(fp_registry_add(channel) &&
          (wish->sends
               ? fp_sender_init(channel, wish->is_one_send ? INT32_MAX : aggregate, timeout_us)
               : fp_receiver_init(channel)))) {
        error = MPI_ERR_NO_MEM;
    }
    if (error == MPI_SUCCESS && comm != NULL && wish->peer != MPI_PROC_NULL) {
        error = seek_peer(channel, wish->comm);
    }
    if (error != MPI_SUCCESS) {
        fp_meeting_dispose(channel);
        return error;
    }
    if (channel->rearms) {
        fp_channel_start(channel);
    }
    *request = channel->handle;
    return MPI_SUCCESS;
}

static int grant(const wish_t *wish, MPI_Request *request) {
    int error = request == NULL ? MPI_ERR_REQUEST : check_envelope(wish);
    if (error == MPI_SUCCESS) {
        fp_start_library();
        fp_comm_t *comm = wish->is_one_send ? NULL : fp_find_comm(wish->comm);
        fp_lock();
        error = comm == NULL && !wish->is_one_send ? MPI_ERR_COMM : create(wish, comm, request);
        fp_unlock();
    }
    return fp_raise(wish->comm, error);
}

int FP_Partitioned_send_init(const void *buf, int count, MPI_Datatype type, int target, int tag,
                             int partitions, MPI_Info info, MPI_Comm comm, MPI_Request *request) {
    return grant(
        &(wish_t){true, true, false, buf, count, type, target, tag, partitions, info, comm},
        request);
}

int FP_Ipsend(const void *buf, int count, MPI_Datatype type, int target, int tag, int partitions,
              MPI_Info info, MPI_Comm comm, MPI_Request *request) {
    return grant(&(wish_t){true, true, true, buf, count, type, target, tag, partitions, info, comm},
                 request);
}

int FP_Partitioned_recv_init(void *buf, int count, MPI_Datatype type, int source, int tag,
                             MPI_Info info, MPI_Comm comm, MPI_Request *request) {
    uint64_t partitions = 1;
    if (!fp_info_get_number(info, "finepoints_partitions", &partitions)) {
        return fp_raise(comm, MPI_ERR_INFO_VALUE);
    }
    return grant(&(wish_t){false, true, false, buf, count, type, source, tag, (int64_t)partitions,
                           info, comm},
                 request);
}

/* A count that no buffer may have stays one when it is multiplied. */
static MPI_Count count_elements(int partitions, MPI_Count count) {
    return count < 0 || count > INT32_MAX ? -1 : count * partitions;
}

int FP_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype type, int target,
                  int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    MPI_Count elements = count_elements(partitions, count);
    return grant(
        &(wish_t){true, false, false, buf, elements, type, target, tag, partitions, info, comm},
        request);
}

int FP_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype type, int source,
                  int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    MPI_Count elements = count_elements(partitions, count);
    return grant(
        &(wish_t){false, false, false, buf, elements, type, source, tag, partitions, info, comm},
        request);
}

int FP_Get_statistics(MPI_Request request, FP_Statistics *statistics) {
    const fp_channel_t *channel = fp_registry_find(request);
    if (channel == NULL) {
        return fp_raise(MPI_COMM_WORLD, MPI_ERR_REQUEST);
    }
    fp_lock();
    bool is_decided = channel->sends ? channel->has_met : channel->receiver.has_offered;
    const fp_greeting_t *offer = channel->sends ? &channel->theirs : &channel->own;
    statistics->transport = channel->comm == NULL                           ? FP_TRANSPORT_ONE_SEND
                            : !is_decided || channel->peer == MPI_PROC_NULL ? FP_TRANSPORT_UNDECIDED
                            : offer->segments == 0                          ? FP_TRANSPORT_RMA
                                                                            : FP_TRANSPORT_SENDS;
    statistics->transfers = channel->transfer_count;
    fp_unlock();
    return MPI_SUCCESS;
}
