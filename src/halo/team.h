/* One rank's receives, or its sends, and the OpenMP team that starts them. */
#ifndef MB_HALO_TEAM_H
#define MB_HALO_TEAM_H

#include <mpi.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "partitioned/calls.h"

typedef enum {
    MB_EXCHANGE_MESSAGES,
    MB_EXCHANGE_PERSISTENT,
    MB_EXCHANGE_FINEPOINTS,
    MB_EXCHANGE_NATIVE,
} mb_exchange_t;

enum { MB_FACES = 27 }; /* the directions of a 3D stencil, with the unused middle */

typedef struct {
    int peer;
    int tag;
    int thread;
    MPI_Comm comm;
    int face;
    uint32_t slot;          /* of its payload */
    int request, partition; /* where a request carries the whole face */
} mb_transfer_t;

typedef struct {
    bool sends;
    int threads;
    size_t size; /* of one message */
    uint32_t count;
    mb_transfer_t *transfers;
    char *payloads;
    MPI_Request *requests;
    MPI_Status *statuses;
    uint32_t *order;         /* transfers, in the order in which they start */
    uint32_t *first_of;      /* for each thread: its first position in `order` */
    uint32_t *next_position; /* for each position: the same thread's next one, or count */
    sem_t *turns;
    int face_count; /* 0 where each message has a request of its own */
    const mb_partitioned_calls_t *partitioned;
} mb_team_t;

/* Room for `capacity` transfers, with none yet. Release the team whatever this returns. */
bool mb_team_init(mb_team_t *team, bool sends, int threads, uint32_t capacity, size_t size);
void mb_team_release(mb_team_t *team);

/* Deals `order` out to the threads. */
void mb_team_assign(mb_team_t *team);

/* Each thread starts its own transfers. In turn, all keep to `order`; otherwise they race. */
void mb_team_start(mb_team_t *team, bool in_turn);
void mb_team_wait(mb_team_t *team);

static inline int mb_team_count_requests(const mb_team_t *team) {
    return team->face_count > 0 ? team->face_count : (int)team->count;
}

static inline char *mb_team_payload(const mb_team_t *team, uint32_t transfer) {
    return team->payloads + team->transfers[transfer].slot * team->size;
}

#endif
