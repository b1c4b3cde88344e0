/* The state of an exchange, which applications and back ends both see. */
#ifndef MB_MINIAPPS_LINKS_H
#define MB_MINIAPPS_LINKS_H

#include "common/app.h"

#define MB_MAX_LINKS 26

/* Both directions have the same shape, and a rank has one link for each peer. */
typedef struct {
    int peer;
    int parts;
    size_t part_size; /* in doubles */
    double *sent, *received;
    size_t offset;         /* of this link's doubles among all that the rank receives */
    size_t remote_offset;  /* the same at the peer; one-sided back ends alone set it */
    MPI_Request *requests; /* receives, then as many sends */
} mb_link_t;

typedef struct mb_backend mb_backend_t;

typedef struct {
    int link_count;
    mb_link_t links[MB_MAX_LINKS]; /* the application sets peer, parts and part_size */
    const mb_backend_t *backend;
    MPI_Comm comm;
    size_t size; /* of all links, in doubles */
    double *sent, *received;
    MPI_Request *requests;
    int request_count;
    void *own; /* the back end's */
    mb_clock_t *clock;
    double noise;
    double computing_since, communication_then;
    int threads;
    double *seconds_in_ready; /* for each thread, a cache line apart */
} mb_exchange_t;

#endif
