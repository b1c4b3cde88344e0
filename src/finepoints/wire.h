/*
 * A wire is what FP_Setup makes: private communicators and a window among a set of processes. Any
 * number of the user's communicators can share one. Only opening and closing are collective.
 */
#ifndef FP_WIRE_H
#define FP_WIRE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "finepoints/support.h"

#pragma GCC visibility push(hidden)

typedef enum { FP_AUTO, FP_RMA, FP_SENDS, FP_UNKNOWN_TRANSPORT } fp_choice_t;

/* Each request has a block of tags. The first block is kept back for the greetings. */
enum { FP_GREETING_TAG = 0, FP_TAGS_FOR_EACH = 32 };

typedef struct fp_wire {
    MPI_Comm control; /* greetings, and rounds that are sent before the ends have met */
    MPI_Comm rounds;
    MPI_Group everyone, on_this_host;
    MPI_Win window; /* MPI_WIN_NULL where sends are used */
    fp_choice_t choice;
    long spare_regions; /* that may still be attached to the window */
    int tag_bound, latest_tag;
    void *tags_in_use; /* a tree of search.h */
    STAILQ_HEAD(, fp_parcel) parcels;
    size_t parcel_bytes;
    uint64_t channels_so_far;

    int channels; /* that the user has not freed */
    /* meeting.c keeps these. */
    void *doors; /* a tree of search.h */
    TAILQ_HEAD(, fp_visitor) unclaimed_hellos;
    int unmet_channels;
    TAILQ_ENTRY(fp_wire) among_all;
} fp_wire_t;

/* One of the user's communicators. It is an attribute of that, and lasts while a request has it. */
typedef struct {
    fp_wire_t *wire;
    uint64_t id;   /* the same on all its ranks, and unique among the wire's that they share */
    MPI_Comm user; /* for errors; MPI_COMM_NULL before its first request, and once it is freed */
    bool owns_wire, is_inherited; /* the second: by its duplicates */
    atomic_uint duplicates, users;
    int unoffered_receives;
} fp_comm_t;

void fp_comm_release(fp_comm_t *comm);

void fp_wire_open(fp_wire_t *wire, MPI_Comm comm, MPI_Info info, fp_choice_t choice);
/* Discards what nobody has received. */
void fp_wire_close(fp_wire_t *wire);

/* That rank of the user's communicator, as the wire numbers it. */
int fp_wire_translate(const fp_wire_t *wire, MPI_Comm comm, int rank);
/* Whether a buffer of that size from that peer is better served by puts than by sends. */
bool fp_wire_favours_rma(const fp_wire_t *wire, int peer, size_t size);

/* The first tag of a free block, or 0 where there is none or no memory. */
int fp_wire_take_tags(fp_wire_t *wire);
void fp_wire_return_tags(fp_wire_t *wire, int first_tag);

/* Sends a copy on `control`, and waits for nobody. False where memory runs out. */
bool fp_wire_post(fp_wire_t *wire, int peer, int tag, const void *bytes, size_t size);
/* Frees some of the copies that have been received. */
void fp_wire_tidy(fp_wire_t *wire);

#pragma GCC visibility pop

#endif
