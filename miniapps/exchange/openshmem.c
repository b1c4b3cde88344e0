/* Each thread puts its part, and a barrier of all ranks ends the round, as in SHMEM-MT. */
#include "exchange/backend.h"
#include "matchbench/job.h"
#include "openshmem/runtime.h"

/* Rounds alternate between two halves, so no put can reach data that is still being read. */
typedef struct {
    double *memory;
    size_t half_size;
    double *arriving;
} halves_t;

static mb_status_t open_halves(mb_case_t *c, mb_exchange_t *exchange) {
    size_t half_size = mb_job_max(exchange->size);
    void *memory;
    MB_TRY(mb_openshmem_allocate(2 * half_size * sizeof(double), &memory, &c->error));
    halves_t *halves = exchange->own = mb_app_allocate(1, sizeof *halves);
    *halves = (halves_t){memory, half_size, memory};
    mb_exchange_learn_offsets(exchange);
    return MB_OK;
}

static void put_part(mb_exchange_t *exchange, mb_link_t *link, int part) {
    const halves_t *halves = exchange->own;
    size_t first = (size_t)part * link->part_size;
    shmem_ctx_putmem(SHMEM_CTX_DEFAULT, halves->arriving + link->remote_offset + first,
                     link->sent + first, link->part_size * sizeof(double), link->peer);
}

static void swap_halves(mb_exchange_t *exchange) {
    halves_t *halves = exchange->own;
    shmem_barrier_all();
    mb_exchange_receive_into(exchange, halves->arriving);
    halves->arriving =
        halves->memory + (halves->arriving == halves->memory ? halves->half_size : 0);
}

static void close_halves(mb_exchange_t *exchange) {
    const halves_t *halves = exchange->own;
    if (halves != NULL) {
        shmem_free(halves->memory);
    }
}

const mb_backend_t mb_openshmem_backend = {true,     open_halves, NULL,
                                           put_part, swap_halves, close_halves};
