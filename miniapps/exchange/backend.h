/* What a back end of the exchange supplies. Steps that it does not need are NULL. */
#ifndef MB_MINIAPPS_BACKEND_H
#define MB_MINIAPPS_BACKEND_H

#include "exchange/links.h"

struct mb_backend {
    bool has_own_memory; /* open calls mb_exchange_receive_into */
    mb_status_t (*open)(mb_case_t *c, mb_exchange_t *exchange);
    void (*begin)(mb_exchange_t *exchange);
    void (*ready)(mb_exchange_t *exchange, mb_link_t *link, int part);
    void (*finish)(mb_exchange_t *exchange);
    void (*close)(mb_exchange_t *exchange);
};

extern const mb_backend_t mb_single_backend, mb_multi_backend, mb_finepoints_backend,
    mb_native_backend, mb_rma_backend, mb_openshmem_backend;

void mb_exchange_receive_into(mb_exchange_t *exchange, double *memory);

/* Collective among neighbours. Sets every link's remote_offset. */
void mb_exchange_learn_offsets(mb_exchange_t *exchange);

void mb_exchange_wait_for_requests(mb_exchange_t *exchange);

/* Gives each link two requests for each of its parts, or two in all. */
void mb_exchange_make_requests(mb_exchange_t *exchange, bool for_each_part);

static inline size_t mb_link_size(const mb_link_t *link) {
    return (size_t)link->parts * link->part_size;
}

#define MB_EACH_LINK(link, exchange)                                                               \
    for (mb_link_t *link = (exchange)->links; /* NOLINT(bugprone-macro-parentheses) */             \
         (link) < (exchange)->links + (exchange)->link_count; (link)++)

#endif
