/* MPI-4's partitioned calls, from finepoints or from the MPI itself. */
#include "exchange/backend.h"
#include "partitioned/calls.h"

static void open_links(mb_exchange_t *exchange, const mb_partitioned_calls_t *calls) {
    mb_exchange_make_requests(exchange, false);
    MB_EACH_LINK (link, exchange) {
        calls->precv_init(link->received, link->parts, (MPI_Count)link->part_size, MPI_DOUBLE,
                          link->peer, 0, exchange->comm, MPI_INFO_NULL, &link->requests[0]);
        calls->psend_init(link->sent, link->parts, (MPI_Count)link->part_size, MPI_DOUBLE,
                          link->peer, 0, exchange->comm, MPI_INFO_NULL, &link->requests[1]);
    }
}

static mb_status_t open_finepoints(mb_case_t *c, mb_exchange_t *exchange) {
    MB_TRY(mb_set_up_finepoints(c, MB_TRANSPORT_FROM_ENVIRONMENT));
    open_links(exchange, &mb_finepoints_calls);
    return MB_OK;
}

static mb_status_t open_native(mb_case_t *c, mb_exchange_t *exchange) {
    for (int metric = MB_APP_ITEMS; metric <= MB_APP_SEARCH_TIME; metric++) {
        mb_case_set_unavailable(c, metric, "native calls match on the library's own communicators");
    }
    open_links(exchange, &mb_native_calls);
    return MB_OK;
}

static void start_all(mb_exchange_t *exchange) {
    MPI_Startall(exchange->request_count, exchange->requests);
}

static void mark_in_finepoints(mb_exchange_t *exchange, mb_link_t *link, int part) {
    (void)exchange;
    mb_finepoints_calls.pready(part, link->requests[1]);
}

static void mark_natively(mb_exchange_t *exchange, mb_link_t *link, int part) {
    (void)exchange;
    mb_native_calls.pready(part, link->requests[1]);
}

static void free_requests(mb_exchange_t *exchange) {
    for (int i = 0; i < exchange->request_count; i++) {
        MPI_Request_free(&exchange->requests[i]);
    }
}

const mb_backend_t mb_finepoints_backend = {.open = open_finepoints,
                                            .begin = start_all,
                                            .ready = mark_in_finepoints,
                                            .finish = mb_exchange_wait_for_requests,
                                            .close = free_requests};

const mb_backend_t mb_native_backend = {.open = open_native,
                                        .begin = start_all,
                                        .ready = mark_natively,
                                        .finish = mb_exchange_wait_for_requests,
                                        .close = free_requests};
