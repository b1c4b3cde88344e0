/* The buffers, the clock and the noise that all back ends share. */
#include "exchange/exchange.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "exchange/backend.h"
#include "matchbench/job.h"
#include "partitioned/calls.h"

enum { SINGLE, MULTI, FINEPOINTS, NATIVE, RMA, SHMEM };
enum { DOUBLES_IN_LINE = 8, BYTES_FOR_EACH_PART = 4096 };

const char *const mb_exchange_names[] = {"single", "multi", "finepoints", "native",
                                         "rma",    "shmem", NULL};

static const mb_backend_t *const backends[SHMEM + 1] = {
    &mb_single_backend,    &mb_multi_backend, &mb_finepoints_backend,
    &mb_native_backend,    &mb_rma_backend,
#ifdef MB_HAVE_OPENSHMEM
    &mb_openshmem_backend,
#endif
};

mb_status_t mb_exchange_validate(mb_case_t *c) {
    const mb_exchange_config_t *config = c->config;
    MB_TRY(mb_block_validate(c));
    if (config->exchange == NATIVE && !MB_HAS_NATIVE) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "--exchange native: " MB_WHY_NO_NATIVE);
    }
    if (backends[config->exchange] == NULL) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "--exchange shmem: this build has no OpenSHMEM; Open MPI with UCX has one");
    }
    if (config->exchange == SHMEM) {
        json_object_set_new(c->facts, "runtime", json_string("openshmem"));
    }
    return MB_OK;
}

void mb_exchange_state_needs(const mb_case_t *c, uint64_t doubles, mb_needs_t *needs) {
    const mb_exchange_config_t *config = c->config;
    uint64_t bytes = mb_saturating_multiply(doubles, sizeof(double));
    needs->threads = config->grid.threads;
    needs->largest_tag = config->grid.threads;
    needs->runtime_bytes = config->exchange == SHMEM ? mb_saturating_multiply(bytes, 2) : 0;
    needs->bytes = mb_saturating_add(needs->bytes, mb_saturating_multiply(bytes, 3));
    needs->bytes =
        mb_saturating_add(needs->bytes, needs->threads * MB_MAX_LINKS * BYTES_FOR_EACH_PART);
}

mb_status_t mb_exchange_open(mb_case_t *c, mb_exchange_t *exchange, mb_clock_t *clock) {
    const mb_exchange_config_t *config = c->config;
    size_t longest = 0;
    MB_EACH_LINK (link, exchange) {
        link->offset = exchange->size;
        exchange->size += mb_link_size(link);
        longest = mb_link_size(link) > longest ? mb_link_size(link) : longest;
    }
    if (mb_job_max(longest) > INT32_MAX / sizeof(double)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "a face passes the limit of 2^31 - 1 bytes for one message");
    }
    exchange->backend = backends[config->exchange];
    exchange->comm = mb_case_comms(c)[0];
    exchange->clock = clock;
    exchange->noise = config->noise / 100;
    exchange->threads = (int)config->grid.threads;
    exchange->seconds_in_ready =
        mb_app_allocate(config->grid.threads * DOUBLES_IN_LINE, sizeof(double));
    exchange->sent = mb_app_allocate(exchange->size, sizeof(double));
    MB_EACH_LINK (link, exchange) {
        link->sent = exchange->sent + link->offset;
    }
    if (!exchange->backend->has_own_memory) {
        exchange->received = mb_app_allocate(exchange->size, sizeof(double));
        mb_exchange_receive_into(exchange, exchange->received);
    }
    return exchange->backend->open(c, exchange);
}

void mb_exchange_close(mb_exchange_t *exchange) {
    if (exchange->backend != NULL && exchange->backend->close != NULL) {
        exchange->backend->close(exchange);
    }
    free(exchange->sent);
    free(exchange->received);
    free(exchange->requests);
    free(exchange->seconds_in_ready);
    free(exchange->own);
}

static void restart_compute_time(mb_exchange_t *exchange, double now) {
    exchange->computing_since = now;
    exchange->communication_then = exchange->clock->communication;
}

void mb_exchange_start_run(mb_case_t *c, mb_exchange_t *exchange) {
    mb_app_start(c, exchange->clock);
    restart_compute_time(exchange, exchange->clock->started);
}

void mb_exchange_begin(mb_exchange_t *exchange) {
    if (exchange->backend->begin != NULL) {
        double started = MPI_Wtime();
        exchange->backend->begin(exchange);
        exchange->clock->communication += MPI_Wtime() - started;
    }
}

void mb_exchange_delay(const mb_exchange_t *exchange, int thread) {
    if (thread != 0 || exchange->noise == 0) {
        return;
    }
    double now = MPI_Wtime();
    double waited = exchange->clock->communication - exchange->communication_then;
    double until = now + exchange->noise * (now - exchange->computing_since - waited);
    while (MPI_Wtime() < until) {
        sched_yield(); /* where CPUs are shared, only this thread is meant to be late */
    }
}

void mb_exchange_ready(mb_exchange_t *exchange, mb_link_t *link, int part, int thread) {
    if (exchange->backend->ready != NULL) {
        double started = MPI_Wtime();
        exchange->backend->ready(exchange, link, part);
        exchange->seconds_in_ready[thread * DOUBLES_IN_LINE] += MPI_Wtime() - started;
    }
}

/* A back end that copies inside its ready calls must not look free, so the dearest thread counts.
 */
void mb_exchange_finish(mb_exchange_t *exchange) {
    double started = MPI_Wtime(), in_ready = 0;
    exchange->backend->finish(exchange);
    double now = MPI_Wtime();
    for (int thread = 0; thread < exchange->threads; thread++) {
        in_ready = fmax(in_ready, exchange->seconds_in_ready[thread * DOUBLES_IN_LINE]);
        exchange->seconds_in_ready[thread * DOUBLES_IN_LINE] = 0;
    }
    exchange->clock->communication += now - started + in_ready;
    restart_compute_time(exchange, now);
    mb_note_progress();
}
