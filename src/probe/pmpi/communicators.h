/*
 * Gives each communicator a row in the profile, and an identity on which its members agree without
 * sending a message. MPI makes them create communicators from one parent in the same order, so the
 * parent's identity and a count are enough.
 */
#ifndef MB_PROBE_PMPI_COMMUNICATORS_H
#define MB_PROBE_PMPI_COMMUNICATORS_H

#include "probe/pmpi/pmpi.h"
#include "probe/store.h"

typedef struct mb_communicator {
    mb_profile_row_t *row; /* NULL where the profile has no room */
    uint16_t row_number;
    mb_group_record_t *record;
    uint64_t group; /* zero without an identity; bit 0 is the side of an intercommunicator */
    uint64_t children;
    int rank, size, peers; /* the last are those of the other side, if there is one */
    bool is_inter;
    _Atomic uint64_t life; /* changes when the handle is freed; this memory is then used again */
    struct mb_communicator *next_spare;
    /* The program's handle, and under a trace each request that it has not freed. */
    atomic_size_t users;
} mb_communicator_t;

/* `job` is the group of all its ranks, and stays in use until the second call. */
void mb_communicators_start(MPI_Group job);
void mb_communicators_forget_job(void);

/* Once MPI_COMM_WORLD exists. */
void mb_communicators_add_world(void);

/* The rank in the job of a communicator's peer, or MPI_UNDEFINED. Without the lock. */
int mb_communicators_find_in_job(MPI_Comm comm, int peer);

/* These take the lock themselves. Call them after the library has succeeded. */
void mb_communicators_note_copy(MPI_Comm parent, MPI_Comm copy);
void mb_communicators_note_part(MPI_Comm parent, MPI_Comm part); /* which may be MPI_COMM_NULL */
void mb_communicators_note_meeting(MPI_Comm made, int tag);      /* made by its members alone */
void mb_communicators_note_name(MPI_Comm comm, const char *name);

/* Before a free, during which another thread may be given the same handle. Release it after. */
mb_communicator_t *mb_communicators_begin_free(const MPI_Comm *comm);

/* Ends one use, and takes the lock itself if that was the last. It accepts NULL. */
void mb_communicators_release(mb_communicator_t *communicator);

/* The rest are under the lock. NULL for a handle that is new, and may be invalid. */
mb_communicator_t *mb_communicators_find(MPI_Comm comm);

/* For a valid handle. One that was made in an unseen way gets a row, but no identity. */
mb_communicator_t *mb_communicators_adopt(MPI_Comm comm);

#endif
