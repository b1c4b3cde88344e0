/* Lists of particles as messages. */
#include <stdlib.h>

#include "particles/particles.h"

struct mb_parcel {
    mb_particle_t *items;
    MPI_Request request;
};

void mb_parcels_send(mb_parcels_t *parcels, mb_particles_t *list, int peer, int tag,
                     MPI_Comm comm) {
    if (parcels->count == parcels->capacity) {
        parcels->capacity = 2 * parcels->capacity + MB_WALLS;
        parcels->items = mb_app_resize(parcels->items, parcels->capacity, sizeof *parcels->items);
    }
    struct mb_parcel *parcel = &parcels->items[parcels->count++];
    parcel->items = list->items;
    MPI_Isend(list->items, (int)(list->count * sizeof(mb_particle_t)), MPI_BYTE, peer, tag, comm,
              &parcel->request);
    *list = (mb_particles_t){NULL, 0, 0};
}

void mb_parcels_finish(mb_parcels_t *parcels) {
    for (size_t i = 0; i < parcels->count; i++) {
        MPI_Wait(&parcels->items[i].request, MPI_STATUS_IGNORE);
        free(parcels->items[i].items);
    }
    parcels->count = 0;
}

void mb_parcel_unpack(const mb_particle_t *inbox, const MPI_Status *status,
                      mb_particles_t *arrivals) {
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    mb_particles_add(arrivals, inbox, (size_t)bytes / sizeof(mb_particle_t));
}
