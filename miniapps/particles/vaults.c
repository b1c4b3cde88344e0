/*
 * Quicksilver's queues. A receive waits for each of the up to 26 ranks that touch the block, all
 * under one tag, although particles come from only six. A receive that has been used goes to the
 * back, so searches pass the idle ones. A rank takes at most one message from each neighbour after
 * each vault, so a busy neighbour's messages pile up as unexpected.
 */
#include <stdlib.h>

#include "particles/particles.h"

enum { AROUND = 27, TAG = 0 };

typedef struct {
    mb_particles_t by_wall[MB_WALLS];
    char apart[MB_CACHE_LINE];
} leavers_t;

struct mb_vaults {
    MPI_Comm comm;
    int threads;
    size_t size;
    int count, neighbours[AROUND];
    int behind_wall[MB_WALLS];
    leavers_t *leavers; /* for each thread */
    mb_particle_t *inboxes;
    MPI_Request receives[AROUND];
    mb_parcels_t sent;
    size_t received; /* in this step */
};

/* With fewer than three ranks along an axis, one rank lies in several directions. */
static void add_neighbour(mb_vaults_t *vaults, int rank) {
    for (int i = 0; i < vaults->count; i++) {
        if (vaults->neighbours[i] == rank) {
            return;
        }
    }
    vaults->neighbours[vaults->count++] = rank;
}

mb_vaults_t *mb_vaults_open(const mb_block_t *block, MPI_Comm comm, int threads, size_t size) {
    mb_vaults_t *vaults = mb_app_allocate(1, sizeof *vaults);
    *vaults = (mb_vaults_t){.comm = comm, .threads = threads, .size = size};
    int own = mb_block_find_neighbour(block, (int[]){0, 0, 0}, true);
    for (int at = 0; at < AROUND; at++) {
        int step[3] = {at % 3 - 1, at / 3 % 3 - 1, at / 9 - 1};
        int rank = mb_block_find_neighbour(block, step, true);
        if (rank != own) {
            add_neighbour(vaults, rank);
        }
    }
    for (int wall = 0; wall < MB_WALLS; wall++) {
        vaults->behind_wall[wall] = mb_find_rank_behind(block, wall);
    }
    vaults->leavers = mb_app_allocate((size_t)threads, sizeof(leavers_t));
    vaults->inboxes = mb_app_allocate((size_t)vaults->count * size, sizeof(mb_particle_t));
    return vaults;
}

void mb_vaults_close(mb_vaults_t *vaults) {
    for (int at = 0; at < vaults->threads * MB_WALLS; at++) {
        free(vaults->leavers[at / MB_WALLS].by_wall[at % MB_WALLS].items);
    }
    free(vaults->leavers);
    free(vaults->inboxes);
    free(vaults->sent.items);
    free(vaults);
}

static void post_receive(mb_vaults_t *vaults, int index) {
    MPI_Irecv(vaults->inboxes + (size_t)index * vaults->size,
              (int)(vaults->size * sizeof(mb_particle_t)), MPI_BYTE, vaults->neighbours[index], TAG,
              vaults->comm, &vaults->receives[index]);
}

void mb_vaults_begin_step(mb_vaults_t *vaults, mb_clock_t *clock) {
    double started = MPI_Wtime();
    for (int index = 0; index < vaults->count; index++) {
        post_receive(vaults, index);
    }
    clock->communication += MPI_Wtime() - started;
}

void mb_vaults_post(mb_vaults_t *vaults, int thread, int wall, const mb_particle_t *particle) {
    mb_particles_add(&vaults->leavers[thread].by_wall[wall], particle, 1);
}

static void send_leavers(mb_vaults_t *vaults, int peer) {
    mb_particles_t message = {NULL, 0, 0};
    for (int at = 0; at < vaults->threads * MB_WALLS; at++) {
        mb_particles_t *list = &vaults->leavers[at / MB_WALLS].by_wall[at % MB_WALLS];
        if (vaults->behind_wall[at % MB_WALLS] == peer) {
            mb_particles_add(&message, list->items, list->count);
            list->count = 0;
        }
    }
    if (message.count > 0) {
        mb_parcels_send(&vaults->sent, &message, peer, TAG, vaults->comm);
    }
}

void mb_vaults_trade(mb_vaults_t *vaults, mb_particles_t *arrivals, mb_clock_t *clock) {
    double started = MPI_Wtime();
    for (int index = 0; index < vaults->count; index++) {
        send_leavers(vaults, vaults->neighbours[index]);
    }
    for (int index = 0; index < vaults->count; index++) {
        int has_come;
        MPI_Status status;
        MPI_Test(&vaults->receives[index], &has_come, &status);
        if (has_come) {
            mb_parcel_unpack(vaults->inboxes + (size_t)index * vaults->size, &status, arrivals);
            vaults->received++;
            post_receive(vaults, index);
        }
    }
    clock->communication += MPI_Wtime() - started;
}

bool mb_vaults_end_step(mb_vaults_t *vaults, size_t flying, mb_clock_t *clock) {
    /* No rank sends or receives during the sum, so a total of zero is no accident. */
    double unfinished = (double)vaults->sent.count - (double)vaults->received + (double)flying;
    mb_app_sum(clock, &unfinished, 1);
    if (unfinished != 0) {
        return false;
    }
    double started = MPI_Wtime();
    for (int index = 0; index < vaults->count; index++) {
        MPI_Cancel(&vaults->receives[index]);
    }
    MPI_Waitall(vaults->count, vaults->receives, MPI_STATUSES_IGNORE);
    mb_parcels_finish(&vaults->sent);
    vaults->received = 0;
    clock->communication += MPI_Wtime() - started;
    return true;
}
