/* Gives a communicator a wire, its own or the world's, and takes it away again. */
#include "finepoints/setup.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "finepoints/meeting.h"
#include "finepoints/progress.h"
#include "finepoints/registry.h"

enum { OWNER_ID, SELF_ID, FIRST_DRAWN_ID };

static int comm_key = MPI_KEYVAL_INVALID;
static bool has_finished;

static struct {
    fp_wire_t *wire; /* NULL until FP_Setup_shared has been called on the world */
    int64_t job;     /* tells this world from others that may join it */
    int rank;
    atomic_uint ids_drawn;
} world;

fp_comm_t *fp_find_comm(MPI_Comm comm) {
    fp_comm_t *found = NULL;
    int has_one = 0;
    MPI_Comm_get_attr(comm, comm_key, (void *)&found, &has_one);
    return has_one ? found : NULL;
}

static fp_comm_t *make_comm(fp_wire_t *wire, uint64_t id) {
    fp_comm_t *comm = malloc(sizeof *comm);
    if (comm != NULL) {
        *comm = (fp_comm_t){wire, id, MPI_COMM_NULL, id == OWNER_ID, id != OWNER_ID, .users = 1};
    }
    return comm;
}

static void destroy(fp_wire_t *wire) {
    fp_lock();
    fp_progress_remove_wire(wire);
    fp_meeting_clear(wire);
    fp_unlock();
    fp_wire_close(wire);
    free(wire);
}

/*
 * All ranks duplicate a communicator in the same order, so they agree on the new id without a word.
 * That serves MPI_Comm_idup too, and code that was compiled without our header.
 */
static int on_comm_dup(MPI_Comm old, int key, void *unused, void *value, void *copy, int *has_one) {
    (void)old, (void)key, (void)unused;
    fp_comm_t *parent = value;
    *has_one = parent->is_inherited && !has_finished;
    if (!*has_one) {
        return MPI_SUCCESS;
    }
    uint64_t id = (parent->id ^ parent->id >> 31) * 0x9e3779b97f4a7c15U + ++parent->duplicates;
    id = (id ^ id >> 29) * 0xbf58476d1ce4e5b9U;
    *(fp_comm_t **)copy = make_comm(parent->wire, id | (uint64_t)1 << 63);
    return *(fp_comm_t **)copy == NULL ? MPI_ERR_NO_MEM : MPI_SUCCESS;
}

/* Requests may outlive their communicator. If any rank has one, the wire lasts to the end. */
static int on_comm_free(MPI_Comm user, int key, void *value, void *unused) {
    (void)user, (void)key, (void)unused;
    fp_comm_t *comm = value;
    if (!has_finished) {
        fp_lock();
        comm->user = MPI_COMM_NULL;
        int channels = comm->wire->channels;
        fp_unlock();
        if (comm->owns_wire) {
            MPI_Allreduce(MPI_IN_PLACE, &channels, 1, MPI_INT, MPI_MAX, comm->wire->control);
        }
        if (comm->owns_wire && channels == 0) {
            destroy(comm->wire);
        }
    }
    fp_comm_release(comm);
    return MPI_SUCCESS;
}

static int on_finalize(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm, (void)key, (void)value, (void)unused;
    fp_progress_stop();
    has_finished = true;
    fp_lock();
    fp_serve_line();
    while (fp_registry_first() != NULL) {
        fp_meeting_dispose(fp_registry_first());
    }
    fp_unlock();
    while (fp_progress_first_wire() != NULL) {
        destroy(fp_progress_first_wire());
    }
    return MPI_SUCCESS;
}

void fp_start_library(void) {
    fp_lock();
    if (comm_key == MPI_KEYVAL_INVALID) {
        int finalize_key;
        MPI_Comm_create_keyval(on_comm_dup, on_comm_free, &comm_key, NULL);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &finalize_key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
        MPI_Comm_free_keyval(&finalize_key);
        fp_progress_start();
    }
    fp_unlock();
}

static int read_choice(MPI_Info info) {
    static const char *const names[] = {"auto", "rma", "sends"};
    char value[FP_INFO_VALUE_SIZE];
    const char *name =
        fp_info_get(info, "finepoints_transport", value) ? value : getenv("FINEPOINTS_TRANSPORT");
    int choice = FP_AUTO;
    while (name != NULL && choice < FP_UNKNOWN_TRANSPORT && strcasecmp(name, names[choice]) != 0) {
        choice++;
    }
    return choice;
}

static bool is_intracommunicator(MPI_Comm comm) {
    int is_inter = 0;
    return comm != MPI_COMM_NULL && MPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS &&
           !is_inter;
}

int FP_Setup(MPI_Comm comm, MPI_Info info) {
    if (!is_intracommunicator(comm)) {
        return fp_raise(comm, MPI_ERR_COMM);
    }
    fp_start_library();
    const fp_comm_t *earlier = fp_find_comm(comm);
    if (earlier != NULL && earlier->owns_wire) {
        return MPI_SUCCESS;
    }
    int ranks;
    fp_wire_t *wire = malloc(sizeof *wire);
    fp_comm_t *made = make_comm(wire, OWNER_ID);
    int agreed[] = {read_choice(info), wire == NULL || made == NULL};
    MPI_Allreduce(MPI_IN_PLACE, agreed, 2, MPI_INT, MPI_MAX, comm);
    int error = agreed[1] || wire == NULL || made == NULL ? MPI_ERR_NO_MEM
                : agreed[0] == FP_UNKNOWN_TRANSPORT       ? MPI_ERR_INFO_VALUE
                                                          : MPI_SUCCESS;
    if (error == MPI_SUCCESS) {
        fp_wire_open(wire, comm, info, (fp_choice_t)agreed[0]);
        MPI_Comm_size(comm, &ranks);
        if (agreed[0] == FP_RMA && wire->window == MPI_WIN_NULL && ranks > 1) {
            fp_wire_close(wire);
            error = MPI_ERR_WIN;
        }
    }
    if (error != MPI_SUCCESS) {
        free(wire);
        free(made);
        return fp_raise(comm, error);
    }
    fp_lock();
    fp_progress_add_wire(wire);
    fp_unlock();
    return MPI_Comm_set_attr(comm, comm_key, made);
}

static int share_wire(MPI_Comm comm, uint64_t id) {
    fp_comm_t *made = make_comm(world.wire, id);
    return made == NULL ? fp_raise(comm, MPI_ERR_NO_MEM) : MPI_Comm_set_attr(comm, comm_key, made);
}

static int set_up_world(void) {
    int error = FP_Setup(MPI_COMM_WORLD, MPI_INFO_NULL);
    if (error != MPI_SUCCESS || world.wire != NULL) {
        return error;
    }
    fp_comm_t *comm = fp_find_comm(MPI_COMM_WORLD);
    comm->is_inherited = true;
    world.wire = comm->wire;
    world.job = (int64_t)((fp_read_clock_ns() ^ (uint64_t)getpid() << 40) & INT64_MAX) | 1;
    MPI_Bcast(&world.job, 1, MPI_INT64_T, 0, world.wire->control);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    return fp_find_comm(MPI_COMM_SELF) == NULL ? share_wire(MPI_COMM_SELF, SELF_ID) : MPI_SUCCESS;
}

int FP_Setup_shared(MPI_Comm comm) {
    int has_world;
    MPI_Initialized(&has_world); /* a program that uses only sessions has none */
    if (!has_world || !is_intracommunicator(comm)) {
        return MPI_SUCCESS;
    }
    if (comm == MPI_COMM_WORLD) {
        return set_up_world();
    }
    fp_start_library();
    if (fp_find_comm(comm) != NULL) {
        return MPI_SUCCESS;
    }
    /* No rank draws an id twice, or one that another could draw, so the greatest is unique too. */
    int64_t id = (int64_t)world.rank << 32 | (FIRST_DRAWN_ID + world.ids_drawn++);
    int64_t greatest[] = {world.job, -world.job, id};
    MPI_Allreduce(MPI_IN_PLACE, greatest, 3, MPI_INT64_T, MPI_MAX, comm);
    bool is_within_world = world.job != 0 && greatest[0] == -greatest[1];
    return is_within_world ? share_wire(comm, (uint64_t)greatest[2])
                           : FP_Setup(comm, MPI_INFO_NULL);
}

int FP_Get_round_comm(MPI_Comm comm, MPI_Comm *round_comm) {
    fp_start_library();
    const fp_comm_t *found = comm == MPI_COMM_NULL ? NULL : fp_find_comm(comm);
    if (found == NULL) {
        return fp_raise(comm, MPI_ERR_COMM);
    }
    *round_comm = found->wire->rounds;
    return MPI_SUCCESS;
}
