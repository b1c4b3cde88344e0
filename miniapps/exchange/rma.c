/* Each thread puts its part, in an epoch of post, start, complete and wait among neighbours. */
#include "exchange/backend.h"

typedef struct {
    MPI_Win win;
    MPI_Group neighbours;
} window_t;

static mb_status_t open_window(mb_case_t *c, mb_exchange_t *exchange) {
    double *memory;
    MPI_Win win;
    MB_TRY(mb_allocate_window(exchange->comm, exchange->size * sizeof(double), &memory, &win,
                              &c->error));
    window_t *window = exchange->own = mb_app_allocate(1, sizeof *window);
    window->win = win;
    mb_exchange_receive_into(exchange, memory);
    mb_exchange_learn_offsets(exchange);
    int peers[MB_MAX_LINKS] = {0};
    for (int i = 0; i < exchange->link_count; i++) {
        peers[i] = exchange->links[i].peer;
    }
    MPI_Group all;
    MPI_Comm_group(exchange->comm, &all);
    MPI_Group_incl(all, exchange->link_count, peers, &window->neighbours);
    MPI_Group_free(&all);
    return MB_OK;
}

static void open_epoch(mb_exchange_t *exchange) {
    const window_t *window = exchange->own;
    MPI_Win_post(window->neighbours, 0, window->win);
    MPI_Win_start(window->neighbours, 0, window->win);
}

static void put_part(mb_exchange_t *exchange, mb_link_t *link, int part) {
    const window_t *window = exchange->own;
    size_t first = (size_t)part * link->part_size;
    MPI_Put(link->sent + first, (int)link->part_size, MPI_DOUBLE, link->peer,
            (MPI_Aint)((link->remote_offset + first) * sizeof(double)), (int)link->part_size,
            MPI_DOUBLE, window->win);
}

static void close_epoch(mb_exchange_t *exchange) {
    const window_t *window = exchange->own;
    MPI_Win_complete(window->win);
    MPI_Win_wait(window->win);
}

static void close_window(mb_exchange_t *exchange) {
    window_t *window = exchange->own;
    if (window != NULL) {
        MPI_Win_free(&window->win);
    }
    if (window != NULL && window->neighbours != MPI_GROUP_EMPTY) {
        MPI_Group_free(&window->neighbours);
    }
}

const mb_backend_t mb_rma_backend = {true,     open_window, open_epoch,
                                     put_part, close_epoch, close_window};
