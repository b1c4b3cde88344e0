/* What the back ends share. */
#include "exchange/backend.h"

void mb_exchange_receive_into(mb_exchange_t *exchange, double *memory) {
    MB_EACH_LINK (link, exchange) {
        link->received = memory + link->offset;
    }
}

void mb_exchange_learn_offsets(mb_exchange_t *exchange) {
    MPI_Request requests[2 * MB_MAX_LINKS];
    int count = 0;
    MB_EACH_LINK (link, exchange) {
        MPI_Irecv(&link->remote_offset, sizeof(size_t), MPI_CHAR, link->peer, 0, mb_control_comm(),
                  &requests[count++]);
        MPI_Isend(&link->offset, sizeof(size_t), MPI_CHAR, link->peer, 0, mb_control_comm(),
                  &requests[count++]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

void mb_exchange_make_requests(mb_exchange_t *exchange, bool for_each_part) {
    exchange->requests = mb_app_allocate(
        2 * MB_MAX_LINKS * (size_t)(for_each_part ? exchange->threads : 1), sizeof(MPI_Request));
    MB_EACH_LINK (link, exchange) {
        link->requests = exchange->requests + exchange->request_count;
        exchange->request_count += 2 * (for_each_part ? link->parts : 1);
    }
}

void mb_exchange_wait_for_requests(mb_exchange_t *exchange) {
    MPI_Waitall(exchange->request_count, exchange->requests, MPI_STATUSES_IGNORE);
}
