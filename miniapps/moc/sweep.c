/* Source iteration. What enters a block is what left its neighbour in the sweep before. */
#include <math.h>
#include <string.h>

#include "moc/moc.h"

enum { MODERATOR, FUEL, MATERIALS };

static const double TOLERANCE = 1e-12;

/* Of the collisions in a group: those that stay in it, and those that drop to the next. */
static const double SCATTERS = 0.2, SLOWS = 0.1;

/* Collisions for each cell's width. */
static double find_cross_section(const mb_moc_t *moc, int material, int group) {
    return (material == FUEL ? 0.6 : 0.25) * (1 + (double)group / moc->groups);
}

static double find_births(int material, int group) {
    return material == FUEL ? 1.0 / (1 + group) : 0;
}

/* Stores the angular flux that each cell's source would keep up in an endless medium. */
static void update_emission(mb_moc_t *moc) {
#pragma omp parallel for num_threads(moc->threads) collapse(2)
    for (int group = 0; group < moc->groups; group++) {
        for (size_t cell = 0; cell < moc->cells; cell++) {
            int material = moc->materials[cell];
            size_t at = (size_t)group * moc->cells + cell;
            double slowed = group == 0 ? 0
                                       : SLOWS * find_cross_section(moc, material, group - 1) *
                                             moc->flux[at - moc->cells];
            moc->emission[at] =
                SCATTERS * moc->flux[at] +
                (find_births(material, group) + slowed) / find_cross_section(moc, material, group);
            moc->tally[at] = 0;
        }
    }
}

typedef struct {
    const double *emission;
    double *tally;
    double lost[MATERIALS]; /* the share of a track's excess flux that a cell takes */
} beam_t;

/* Carries every track of a beam through the block, out of `face`. Returns the current there. */
static double sweep_to_face(const mb_moc_t *moc, const beam_t *beam, int face, const double *in,
                            double *out) {
    const int *sides = moc->block.sides;
    const ptrdiff_t strides[3] = {1, sides[0], (ptrdiff_t)sides[0] * sides[1]};
    int axis = face / 2, near = axis == 0 ? 1 : 0, far = axis == 2 ? 1 : 2;
    ptrdiff_t step = face % 2 == 1 ? strides[axis] : -strides[axis];
    ptrdiff_t entrance = face % 2 == 1 ? 0 : (sides[axis] - 1) * strides[axis];
    double current = 0;
    for (int track = 0; track < sides[near] * sides[far]; track++) {
        ptrdiff_t cell =
            entrance + track % sides[near] * strides[near] + track / sides[near] * strides[far];
        double flux = in == NULL ? 0 : in[track];
        for (int left = sides[axis]; left > 0; left--, cell += step) {
            double drop = (flux - beam->emission[cell]) * beam->lost[moc->materials[cell]];
            beam->tally[cell] += drop;
            flux -= drop;
        }
        current += flux;
        if (out != NULL) {
            out[track] = flux;
        }
    }
    return current;
}

static double find_weight(const mb_moc_t *moc, int beam) {
    double cosine = (beam % moc->angles + 0.5) / moc->angles;
    return cosine / (MB_MOC_FACES * moc->angles);
}

static size_t count_tracks(const mb_moc_t *moc, int face) {
    return moc->cells / (size_t)moc->block.sides[face / 2];
}

static void sweep_beam(mb_moc_t *moc, int index, double *tally, double *totals) {
    int group = index / moc->angles;
    double weight = find_weight(moc, index), cosine = weight * MB_MOC_FACES * moc->angles;
    beam_t beam = {.emission = moc->emission + (size_t)group * moc->cells, .tally = tally};
    for (int material = 0; material < MATERIALS; material++) {
        beam.lost[material] = -expm1(-find_cross_section(moc, material, group) / cosine);
    }
    memset(tally, 0, moc->cells * sizeof *tally);
    for (int face = 0; face < MB_MOC_FACES; face++) {
        size_t offset = (size_t)index * count_tracks(moc, face);
        const double *in = moc->incoming[face ^ 1];
        const mb_link_t *link = moc->links[face];
        totals[link == NULL ? MB_MOC_LEAKED : MB_MOC_SENT] +=
            weight * sweep_to_face(moc, &beam, face, in == NULL ? NULL : in + offset,
                                   link == NULL ? NULL : link->sent + offset);
    }
    omp_set_lock(&moc->locks[group]);
    for (size_t cell = 0; cell < moc->cells; cell++) {
        moc->tally[(size_t)group * moc->cells + cell] += weight * tally[cell];
    }
    omp_unset_lock(&moc->locks[group]);
}

static void sweep_part(mb_moc_t *moc, int part, double *totals) {
    int beams = moc->groups * moc->angles, first = part * moc->beams_in_part;
    for (int beam = first; beam < first + moc->beams_in_part && beam < beams; beam++) {
        sweep_beam(moc, beam, moc->scratch + (size_t)part * moc->cells, totals);
        mb_note_progress();
    }
    mb_exchange_delay(&moc->exchange, part);
    for (int index = 0; index < moc->exchange.link_count; index++) {
        mb_exchange_ready(&moc->exchange, &moc->exchange.links[index], part, part);
    }
}

/* Copied, because the next sweep reads it while the one after is arriving. */
static double take_incoming(mb_moc_t *moc) {
    double current = 0;
#pragma omp parallel for num_threads(moc->threads) reduction(+ : current)
    for (int beam = 0; beam < moc->groups * moc->angles; beam++) {
        for (int face = 0; face < MB_MOC_FACES; face++) {
            size_t tracks = moc->links[face] == NULL ? 0 : count_tracks(moc, face);
            double sum = 0;
            for (size_t at = (size_t)beam * tracks; at < (size_t)(beam + 1) * tracks; at++) {
                moc->incoming[face][at] = moc->links[face]->received[at];
                sum += moc->incoming[face][at];
            }
            current += find_weight(moc, beam) * sum;
        }
    }
    return current;
}

static void update_flux(mb_moc_t *moc) {
    double born = 0, absorbed = 0, total = 0, change = 0;
#pragma omp parallel for num_threads(moc->threads) collapse(2) reduction(+ : born, absorbed, total, change)
    for (int group = 0; group < moc->groups; group++) {
        for (size_t cell = 0; cell < moc->cells; cell++) {
            size_t at = (size_t)group * moc->cells + cell;
            double cross_section = find_cross_section(moc, moc->materials[cell], group);
            double flux = moc->emission[at] + moc->tally[at] / cross_section;
            born += find_births(moc->materials[cell], group);
            absorbed +=
                cross_section * flux * (1 - SCATTERS - (group + 1 < moc->groups ? SLOWS : 0));
            change += fabs(flux - moc->flux[at]);
            total += flux;
            moc->flux[at] = flux;
        }
    }
    moc->totals[MB_MOC_BORN] = born;
    moc->totals[MB_MOC_ABSORBED] = absorbed;
    moc->totals[MB_MOC_FLUX] = total;
    double sums[] = {change, total};
    mb_app_sum(&moc->clock, sums, 2);
    moc->change = sums[0] / sums[1];
}

static void sweep(mb_moc_t *moc) {
    double totals[MB_MOC_TOTALS] = {0};
    update_emission(moc);
    mb_exchange_begin(&moc->exchange);
#pragma omp parallel num_threads(moc->threads) reduction(+ : totals[:MB_MOC_TOTALS])
    if (omp_get_thread_num() < moc->parts) {
        sweep_part(moc, omp_get_thread_num(), totals);
    }
    mb_exchange_finish(&moc->exchange);
    moc->totals[MB_MOC_LEAKED] = totals[MB_MOC_LEAKED];
    moc->totals[MB_MOC_SENT] += totals[MB_MOC_SENT];
    moc->totals[MB_MOC_RECEIVED] += take_incoming(moc);
    update_flux(moc);
}

bool mb_moc_solve(mb_moc_t *moc, uint64_t max_sweeps) {
    memset(moc->totals, 0, sizeof moc->totals);
    memset(moc->flux, 0, (size_t)moc->groups * moc->cells * sizeof(double));
    for (int face = 0; face < MB_MOC_FACES; face++) {
        if (moc->links[face] != NULL) {
            size_t size = (size_t)(moc->groups * moc->angles) * count_tracks(moc, face);
            memset(moc->incoming[face], 0, size * sizeof(double));
        }
    }
    moc->change = 1;
    for (moc->sweeps = 0; moc->change > TOLERANCE && moc->sweeps < max_sweeps; moc->sweeps++) {
        sweep(moc);
    }
    return moc->change <= TOLERANCE;
}
