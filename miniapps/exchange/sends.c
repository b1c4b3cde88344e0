/* One send for each neighbour, or one for each thread's part. */
#include "exchange/backend.h"

static mb_status_t open_single(mb_case_t *c, mb_exchange_t *exchange) {
    (void)c;
    mb_exchange_make_requests(exchange, false);
    return MB_OK;
}

static void post_wholes(mb_exchange_t *exchange) {
    MB_EACH_LINK (link, exchange) {
        MPI_Irecv(link->received, (int)mb_link_size(link), MPI_DOUBLE, link->peer, 0,
                  exchange->comm, &link->requests[0]);
    }
}

static void send_wholes(mb_exchange_t *exchange) {
    MB_EACH_LINK (link, exchange) {
        MPI_Isend(link->sent, (int)mb_link_size(link), MPI_DOUBLE, link->peer, 0, exchange->comm,
                  &link->requests[1]);
    }
    mb_exchange_wait_for_requests(exchange);
}

const mb_backend_t mb_single_backend = {
    .open = open_single, .begin = post_wholes, .finish = send_wholes};

static mb_status_t open_multi(mb_case_t *c, mb_exchange_t *exchange) {
    (void)c;
    mb_exchange_make_requests(exchange, true);
    return MB_OK;
}

static void post_parts(mb_exchange_t *exchange) {
    MB_EACH_LINK (link, exchange) {
        for (int part = 0; part < link->parts; part++) {
            MPI_Irecv(link->received + (size_t)part * link->part_size, (int)link->part_size,
                      MPI_DOUBLE, link->peer, part, exchange->comm, &link->requests[part]);
        }
    }
}

static void send_part(mb_exchange_t *exchange, mb_link_t *link, int part) {
    MPI_Isend(link->sent + (size_t)part * link->part_size, (int)link->part_size, MPI_DOUBLE,
              link->peer, part, exchange->comm, &link->requests[link->parts + part]);
}

const mb_backend_t mb_multi_backend = {.open = open_multi,
                                       .begin = post_parts,
                                       .ready = send_part,
                                       .finish = mb_exchange_wait_for_requests};
