#include "finepoints/wire.h"

#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "finepoints/window.h"

/* Libraries search a window's regions one by one, so even those with no limit get only so many. */
enum { OPEN_MPI_DEFAULT_REGIONS = 64, MOST_REGIONS = 1024 };
/* Below this, a go-ahead, a put and a flush cost more than the one send that they replace. */
enum { SMALLEST_FOR_RMA = 65536 };

typedef struct fp_parcel {
    STAILQ_ENTRY(fp_parcel) in_line;
    MPI_Request request;
    size_t size;
    char bytes[];
} parcel_t;

void fp_comm_release(fp_comm_t *comm) {
    if (atomic_fetch_sub(&comm->users, 1) == 1) {
        free(comm);
    }
}

static MPI_Comm duplicate(MPI_Comm comm, MPI_Info info) {
    MPI_Comm copy;
    if (info == MPI_INFO_NULL) {
        MPI_Comm_dup(comm, &copy);
    } else {
        MPI_Comm_dup_with_info(comm, info, &copy);
    }
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    return copy;
}

/* Open MPI's osc rdma refuses a region past its limit but keeps its lock, so the next call hangs.
 */
static long find_region_limit(void) {
#ifdef OPEN_MPI
    const char *limit = getenv("OMPI_MCA_osc_rdma_max_attach");
    return limit != NULL ? strtol(limit, NULL, 10) : OPEN_MPI_DEFAULT_REGIONS;
#else
    return MOST_REGIONS;
#endif
}

void fp_wire_open(fp_wire_t *wire, MPI_Comm comm, MPI_Info info, fp_choice_t choice) {
    int *tag_bound, found, ranks, ranks_here, rank_here;
    MPI_Comm host;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_bound, &found);
    *wire = (fp_wire_t){.window = MPI_WIN_NULL,
                        .choice = choice,
                        .tag_bound = *tag_bound,
                        .spare_regions = find_region_limit()};
    STAILQ_INIT(&wire->parcels);
    TAILQ_INIT(&wire->unclaimed_hellos);
    wire->control = duplicate(comm, MPI_INFO_NULL);
    wire->rounds = duplicate(comm, info);
    MPI_Comm_group(comm, &wire->everyone);
    MPI_Comm_split_type(wire->control, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_group(host, &wire->on_this_host);
    MPI_Comm_rank(host, &rank_here);
    MPI_Comm_size(host, &ranks_here);
    MPI_Comm_free(&host);
    MPI_Comm_size(comm, &ranks);
    if (choice == FP_RMA || (choice == FP_AUTO && ranks_here < ranks)) {
        wire->window = fp_open_window(wire->control, choice == FP_RMA, rank_here == 0);
    }
}

static void discard_arrivals(MPI_Comm comm) {
    int found = 0, size;
    MPI_Status status;
    while (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status) == MPI_SUCCESS && found) {
        MPI_Get_count(&status, MPI_BYTE, &size);
        char *scratch = malloc((size_t)size + 1);
        MPI_Recv(scratch, scratch == NULL ? 0 : size, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG,
                 comm, MPI_STATUS_IGNORE);
        free(scratch);
    }
}

/* A parcel is done only once it has been received, so none is left when all ranks' are done. */
void fp_wire_close(fp_wire_t *wire) {
    MPI_Request barrier = MPI_REQUEST_NULL;
    MPI_Comm_set_errhandler(wire->control, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(wire->rounds, MPI_ERRORS_RETURN);
    for (int is_over = 0; !is_over; sched_yield()) {
        discard_arrivals(wire->control);
        fp_wire_tidy(wire);
        if (barrier != MPI_REQUEST_NULL) {
            fp_onward.Test(&barrier, &is_over, MPI_STATUS_IGNORE);
        } else if (STAILQ_EMPTY(&wire->parcels)) {
            MPI_Ibarrier(wire->control, &barrier);
        }
    }
    fp_close_window(&wire->window);
    discard_arrivals(wire->rounds); /* go-aheads that no round needed */
    MPI_Comm_free(&wire->control);
    MPI_Comm_free(&wire->rounds);
    MPI_Group_free(&wire->everyone);
    MPI_Group_free(&wire->on_this_host);
}

int fp_wire_translate(const fp_wire_t *wire, MPI_Comm comm, int rank) {
    MPI_Group group;
    int translated;
    MPI_Comm_group(comm, &group);
    MPI_Group_translate_ranks(group, 1, &rank, wire->everyone, &translated);
    MPI_Group_free(&group);
    return translated;
}

/* Within a host a send is one copy by the receiver, which no put beats. */
bool fp_wire_favours_rma(const fp_wire_t *wire, int peer, size_t size) {
    if (wire->window == MPI_WIN_NULL || size == 0) {
        return false;
    }
    int rank_here;
    MPI_Group_translate_ranks(wire->everyone, 1, &peer, wire->on_this_host, &rank_here);
    return wire->choice == FP_RMA || (rank_here == MPI_UNDEFINED && size >= SMALLEST_FOR_RMA);
}

/* The tree's keys are the tags themselves, and point at nothing. */
static void *to_key(int tag) {
    return (void *)(intptr_t)tag; /* NOLINT(performance-no-int-to-ptr) */
}

static int compare_tags(const void *left, const void *right) {
    return ((intptr_t)left > (intptr_t)right) - ((intptr_t)left < (intptr_t)right);
}

/* Blocks are taken in turn, so that one is reused as late as can be. */
int fp_wire_take_tags(fp_wire_t *wire) {
    for (int tries = wire->tag_bound / FP_TAGS_FOR_EACH; tries > 0; tries--) {
        bool wraps = wire->latest_tag > wire->tag_bound - 2 * FP_TAGS_FOR_EACH;
        int tag = wire->latest_tag = (wraps ? 0 : wire->latest_tag) + FP_TAGS_FOR_EACH;
        if (tfind(to_key(tag), &wire->tags_in_use, compare_tags) == NULL) {
            return tsearch(to_key(tag), &wire->tags_in_use, compare_tags) == NULL ? 0 : tag;
        }
    }
    return 0;
}

void fp_wire_return_tags(fp_wire_t *wire, int first_tag) {
    tdelete(to_key(first_tag), &wire->tags_in_use, compare_tags);
}

bool fp_wire_post(fp_wire_t *wire, int peer, int tag, const void *bytes, size_t size) {
    parcel_t *parcel = malloc(sizeof *parcel + size);
    if (parcel == NULL) {
        return false;
    }
    if (size > 0) {
        memcpy(parcel->bytes, bytes, size);
    }
    MPI_Issend(parcel->bytes, (int)size, tag == FP_GREETING_TAG ? MPI_CHAR : MPI_BYTE, peer, tag,
               wire->control, &parcel->request);
    STAILQ_INSERT_TAIL(&wire->parcels, parcel, in_line);
    parcel->size = sizeof *parcel + size;
    wire->parcel_bytes += parcel->size;
    return true;
}

/* One that is still on its way goes to the back, so that it holds up no other. */
void fp_wire_tidy(fp_wire_t *wire) {
    for (int is_done = 1; is_done && !STAILQ_EMPTY(&wire->parcels);) {
        parcel_t *parcel = STAILQ_FIRST(&wire->parcels);
        STAILQ_REMOVE_HEAD(&wire->parcels, in_line);
        fp_onward.Test(&parcel->request, &is_done, MPI_STATUS_IGNORE);
        if (is_done) {
            wire->parcel_bytes -= parcel->size;
            free(parcel);
        } else {
            STAILQ_INSERT_TAIL(&wire->parcels, parcel, in_line);
        }
    }
}
