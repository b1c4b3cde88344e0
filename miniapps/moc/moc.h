/*
 * Neutron transport by the method of characteristics. Tracks cross the grid both ways along each
 * axis, at several slopes. A beam is all tracks of one slope and one energy group.
 */
#ifndef MB_MINIAPPS_MOC_H
#define MB_MINIAPPS_MOC_H

#include <omp.h>

#include "exchange/exchange.h"

enum { MB_MOC_FACES = 6 }; /* face 2a lies at the low end of axis a, and 2a + 1 at the high end */

typedef struct {
    mb_exchange_config_t exchange;
    uint64_t groups, angles, max_sweeps;
} mb_moc_config_t;

/* Neutrons in a unit of time. The first four are of the last sweep, and the others of all. */
enum {
    MB_MOC_BORN,
    MB_MOC_ABSORBED,
    MB_MOC_LEAKED,
    MB_MOC_FLUX,
    MB_MOC_SENT,
    MB_MOC_RECEIVED,
    MB_MOC_TOTALS
};

typedef struct {
    mb_block_t block;
    size_t cells;
    int threads, groups, angles;
    int parts, beams_in_part;        /* thread t sweeps part t */
    unsigned char *materials;        /* for each cell */
    double *flux, *tally, *emission; /* for each group, and in it for each cell */
    double *scratch;                 /* a tally for each part */
    omp_lock_t *locks;               /* for each group's tally */
    mb_link_t *links[MB_MOC_FACES];  /* NULL where the face looks into a vacuum */
    double *incoming[MB_MOC_FACES];
    mb_exchange_t exchange;
    mb_clock_t clock;
    double totals[MB_MOC_TOTALS];
    uint64_t sweeps;
    double change; /* of the flux in the last sweep, relative */
} mb_moc_t;

/* Collective. Sweeps from a flux of zero until it has settled. Returns whether it has. */
bool mb_moc_solve(mb_moc_t *moc, uint64_t max_sweeps);

#endif
