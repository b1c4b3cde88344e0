/*
 * Monte Carlo transport through a periodic grid of cells. A particle carries its own random
 * stream and stops at every cell wall, so its history is the same on any number of ranks.
 */
#ifndef MB_MINIAPPS_PARTICLES_H
#define MB_MINIAPPS_PARTICLES_H

#include "common/block.h"

enum { MB_WALLS = 6 }; /* wall 2a lies at the low end of axis a, and 2a + 1 at the high end */

enum { MB_CACHE_LINE = 64 };

/* What a flight can end in, beside leaving the block through a wall. */
enum { MB_ABSORBED = MB_WALLS, MB_AT_CENSUS };

/* In cell widths: how far a particle flies in one step, and its absorptions in each width. */
#define MB_STEP_LENGTH 4.0
#define MB_ABSORPTION 0.02

typedef struct {
    double position[3]; /* in its cell, from 0 to 1 */
    double direction[3];
    double path_left; /* in this step */
    uint64_t random;
    int64_t cell[3]; /* in the whole grid */
} mb_particle_t;

typedef struct {
    mb_particle_t *items;
    size_t count, capacity;
} mb_particles_t;

/* tracking.c */
void mb_particles_add(mb_particles_t *list, const mb_particle_t *items, size_t count);
mb_particle_t mb_particle_create(const int64_t cell[3], uint64_t identity);
int mb_particle_track(mb_particle_t *particle, const mb_block_t *block);

/* The rank that a particle reaches through that wall, or -1 where it stays in this block. */
int mb_find_rank_behind(const mb_block_t *block, int wall);

/* parcels.c: the messages that have been sent in a step. */
typedef struct {
    struct mb_parcel *items;
    size_t count, capacity;
} mb_parcels_t;

/* Takes the list's memory, and leaves it empty. mb_parcels_finish frees that memory. */
void mb_parcels_send(mb_parcels_t *parcels, mb_particles_t *list, int peer, int tag, MPI_Comm comm);
void mb_parcels_finish(mb_parcels_t *parcels);
void mb_parcel_unpack(const mb_particle_t *inbox, const MPI_Status *status,
                      mb_particles_t *arrivals);

/* mail.c: batches between neighbours. Each thread has an outbox and a tag for each wall. */
typedef struct mb_mail mb_mail_t;

mb_mail_t *mb_mail_open(const mb_block_t *block, MPI_Comm comm, int threads, size_t batch);
void mb_mail_close(mb_mail_t *mail);

/* From that thread. A batch leaves when it is full, or at the flush. */
void mb_mail_post(mb_mail_t *mail, int thread, int wall, const mb_particle_t *particle);
void mb_mail_flush(mb_mail_t *mail, int thread);

/*
 * Collective over a step. Waits for particles and adds them to `arrivals`, or returns false once
 * every rank is waiting here and no batch is under way.
 */
bool mb_mail_receive(mb_mail_t *mail, mb_particles_t *arrivals, mb_clock_t *clock);

/* vaults.c: the other way to exchange. A vault is the `size` particles that are tracked at once. */
typedef struct mb_vaults mb_vaults_t;

mb_vaults_t *mb_vaults_open(const mb_block_t *block, MPI_Comm comm, int threads, size_t size);
void mb_vaults_close(mb_vaults_t *vaults);
void mb_vaults_begin_step(mb_vaults_t *vaults, mb_clock_t *clock);

/* From that thread. The particle leaves at the next trade, which follows each vault. */
void mb_vaults_post(mb_vaults_t *vaults, int thread, int wall, const mb_particle_t *particle);
void mb_vaults_trade(mb_vaults_t *vaults, mb_particles_t *arrivals, mb_clock_t *clock);

/* Collective. Ends the step, unless a message is under way or some rank has particles `flying`. */
bool mb_vaults_end_step(mb_vaults_t *vaults, size_t flying, mb_clock_t *clock);

#endif
