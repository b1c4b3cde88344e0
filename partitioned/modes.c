/* The ways to move a buffer that threads fill. */
#include <inttypes.h>

#include "partitioned.h"

enum { TAG = 0 };

static int count_bytes(const mb_link_end_t *end) {
    return (int)end->config->size;
}

static char *find_partition(const mb_link_end_t *end, int partition) {
    return end->buffer + (size_t)partition * (size_t)end->share;
}

static bool has_request_finished(MPI_Request request) {
    int finished;
    MPI_Request_get_status(request, &finished, MPI_STATUS_IGNORE);
    return finished;
}

static bool has_whole_arrived(mb_link_end_t *end, int partition) {
    (void)partition;
    return has_request_finished(end->requests[0]);
}

static void wait_for_whole(mb_link_end_t *end) {
    MPI_Wait(&end->requests[0], MPI_STATUS_IGNORE);
}

static void post_whole(mb_link_end_t *end) {
    if (!end->sends) {
        MPI_Irecv(end->buffer, count_bytes(end), MPI_BYTE, MB_SENDER, TAG, end->comm,
                  end->requests);
    }
}

static void send_or_wait(mb_link_end_t *end) {
    if (end->sends) {
        MPI_Send(end->buffer, count_bytes(end), MPI_BYTE, MB_RECEIVER, TAG, end->comm);
    } else {
        wait_for_whole(end);
    }
}

static void post_each(mb_link_end_t *end) {
    for (int partition = 0; !end->sends && partition < end->partitions; partition++) {
        MPI_Irecv(find_partition(end, partition), end->share, MPI_BYTE, MB_SENDER, partition,
                  end->comm, &end->requests[partition]);
    }
}

static void send_one(mb_link_end_t *end, int partition) {
    MPI_Send(find_partition(end, partition), end->share, MPI_BYTE, MB_RECEIVER, partition,
             end->comm);
}

static bool has_one_arrived(mb_link_end_t *end, int partition) {
    return has_request_finished(end->requests[partition]);
}

static void wait_for_each(mb_link_end_t *end) {
    if (!end->sends) {
        MPI_Waitall(end->partitions, end->requests, MPI_STATUSES_IGNORE);
    }
}

static void set_number(MPI_Info info, const char *key, uint64_t value) {
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, value);
    MPI_Info_set(info, key, text);
}

static void open_finepoints(mb_link_end_t *end) {
    MPI_Info info;
    MPI_Info_create(&info);
    set_number(info, "finepoints_aggregate", end->config->aggregate);
    set_number(info, "finepoints_timeout_us", end->config->aggregate_timeout_us);
    set_number(info, "finepoints_partitions", (uint64_t)end->partitions);
    if (end->sends) {
        MPIX_Partitioned_send_init(end->buffer, count_bytes(end), MPI_BYTE, MB_RECEIVER, TAG,
                                   end->partitions, info, end->comm, end->requests);
    } else {
        MPIX_Partitioned_recv_init(end->buffer, count_bytes(end), MPI_BYTE, MB_SENDER, TAG, info,
                                   end->comm, end->requests);
    }
    MPI_Info_free(&info);
}

static void start(mb_link_end_t *end) {
    MPI_Start(&end->requests[0]);
}

static void mark_by_offset(mb_link_end_t *end, int partition) {
    MPIX_Pready(end->buffer, end->share, MPI_BYTE, partition * end->share, end->requests);
}

static bool ask_finepoints(mb_link_end_t *end, int partition) {
    int arrived;
    FP_Parrived(end->requests[0], partition, &arrived);
    return arrived;
}

static void begin_ipsend(mb_link_end_t *end) {
    post_whole(end);
    if (end->sends) {
        MPIX_Ipsend(end->buffer, count_bytes(end), MPI_BYTE, MB_RECEIVER, TAG, end->partitions,
                    MPI_INFO_NULL, end->comm, end->requests);
    }
}

static void open_native(mb_link_end_t *end) {
    if (end->sends) {
        mb_native_calls.psend_init(end->buffer, end->partitions, end->share, MPI_BYTE, MB_RECEIVER,
                                   TAG, end->comm, MPI_INFO_NULL, end->requests);
    } else {
        mb_native_calls.precv_init(end->buffer, end->partitions, end->share, MPI_BYTE, MB_SENDER,
                                   TAG, end->comm, MPI_INFO_NULL, end->requests);
    }
}

static void mark_native(mb_link_end_t *end, int partition) {
    mb_native_calls.pready(partition, end->requests[0]);
}

static bool ask_native(mb_link_end_t *end, int partition) {
    int arrived;
    mb_native_calls.parrived(end->requests[0], partition, &arrived);
    return arrived || has_whole_arrived(end, partition); /* which also makes progress */
}

static void open_persistent(mb_link_end_t *end) {
    if (end->sends) {
        MPI_Send_init(end->buffer, count_bytes(end), MPI_BYTE, MB_RECEIVER, TAG, end->comm,
                      end->requests);
    } else {
        MPI_Recv_init(end->buffer, count_bytes(end), MPI_BYTE, MB_SENDER, TAG, end->comm,
                      end->requests);
    }
}

static void start_receive(mb_link_end_t *end) {
    if (!end->sends) {
        start(end);
    }
}

static void start_send_and_wait(mb_link_end_t *end) {
    if (end->sends) {
        start(end);
    }
    wait_for_whole(end);
}

const mb_mode_t mb_modes[] = {
    [MB_MODE_SINGLE] = {NULL, post_whole, NULL, has_whole_arrived, send_or_wait, false},
    [MB_MODE_MULTI] = {NULL, post_each, send_one, has_one_arrived, wait_for_each, false},
    [MB_MODE_FINEPOINTS] = {open_finepoints, start, mark_by_offset, ask_finepoints, wait_for_whole,
                            true},
    [MB_MODE_IPSEND] = {NULL, begin_ipsend, mark_by_offset, has_whole_arrived, wait_for_whole,
                        false},
    [MB_MODE_NATIVE] = {open_native, start, mark_native, ask_native, wait_for_whole, true},
    [MB_MODE_PERSISTENT] = {open_persistent, start_receive, NULL, has_whole_arrived,
                            start_send_and_wait, true},
};
