/* What FP_Setup makes for a communicator, and when it is undone. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "finepoints/internal.h"

enum { AUTO, RMA, SENDS, UNKNOWN, VALUE_SIZE = 32, OPEN_MPI_DEFAULT_REGIONS = 64 };

static int context_key = MPI_KEYVAL_INVALID;
static fp_context_t *contexts; /* oldest first, which is the same order on every rank */

int fp_raise(MPI_Comm comm, int error) {
    if (error != MPI_SUCCESS) {
        MPI_Comm_call_errhandler(comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, error);
    }
    return error;
}

static bool get_info(MPI_Info info, const char *key, char value[VALUE_SIZE]) {
    int found = 0;
    if (info != MPI_INFO_NULL) {
        MPI_Info_get(info, key, VALUE_SIZE - 1, value, &found);
    }
    return found;
}

bool fp_info_get_number(MPI_Info info, const char *key, uint64_t *value) {
    char text[VALUE_SIZE], *end = text;
    if (!get_info(info, key, text)) {
        return true;
    }
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 &&
           *value <= INT64_MAX / 1000;
}

fp_context_t *fp_context_find(MPI_Comm comm) {
    fp_context_t *context = contexts;
    while (context != NULL && (context->user != comm || comm == MPI_COMM_NULL)) {
        context = context->next;
    }
    return context;
}

/* A request that was freed before its first round may have left its hello, offer or go-ahead. */
static void discard_and_free(MPI_Comm *comm) {
    int found = 0;
    MPI_Status status;
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    while (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, *comm, &found, &status) == MPI_SUCCESS &&
           found) {
        fp_offer_t largest;
        MPI_Recv(&largest, sizeof largest, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, *comm,
                 MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(comm);
}

static void destroy(fp_context_t *context) {
    fp_lock();
    fp_context_t **place = &contexts;
    while (*place != context) {
        place = &(*place)->next;
    }
    *place = context->next;
    fp_unlock();
    MPI_Barrier(context->hellos);
    fp_close_window(&context->window);
    discard_and_free(&context->hellos);
    discard_and_free(&context->offers);
    discard_and_free(&context->rounds);
    free(context);
}

/* Requests may outlive their communicator. If any rank has one, the context lasts to the end. */
static int on_comm_free(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm;
    (void)key;
    (void)unused;
    fp_context_t *context = value;
    if (contexts == NULL) {
        return MPI_SUCCESS; /* finalising has already destroyed it */
    }
    fp_lock();
    context->user = MPI_COMM_NULL;
    int channels = context->channels;
    fp_unlock();
    MPI_Allreduce(MPI_IN_PLACE, &channels, 1, MPI_INT, MPI_MAX, context->hellos);
    if (channels == 0) {
        destroy(context);
    }
    return MPI_SUCCESS;
}

static int on_finalize(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm;
    (void)key;
    (void)value;
    (void)unused;
    fp_progress_stop();
    fp_lock();
    while (fp_registry_first() != NULL) {
        fp_channel_destroy(fp_registry_first());
    }
    fp_unlock();
    while (contexts != NULL) {
        destroy(contexts);
    }
    return MPI_SUCCESS;
}

void fp_start_library(void) {
    fp_lock();
    if (context_key == MPI_KEYVAL_INVALID) {
        int finalize_key;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_comm_free, &context_key, NULL);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &finalize_key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
        MPI_Comm_free_keyval(&finalize_key);
        fp_progress_start();
    }
    fp_unlock();
}

static int read_transport(MPI_Info info) {
    static const char *const names[] = {"auto", "rma", "sends"};
    char value[VALUE_SIZE];
    const char *name =
        get_info(info, "finepoints_transport", value) ? value : getenv("FINEPOINTS_TRANSPORT");
    int transport = AUTO;
    while (name != NULL && transport < UNKNOWN && strcasecmp(name, names[transport]) != 0) {
        transport++;
    }
    return transport;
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
    return LONG_MAX;
#endif
}

static void create(fp_context_t *context, MPI_Comm comm, MPI_Info info, int transport) {
    int *tag_bound, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_bound, &found);
    *context =
        (fp_context_t){.user = comm, .tag_bound = *tag_bound, .spare_regions = find_region_limit()};
    MPI_Comm_size(comm, &context->ranks);
    context->hellos = duplicate(comm, MPI_INFO_NULL);
    context->offers = duplicate(comm, MPI_INFO_NULL);
    context->rounds = duplicate(comm, info);
    context->window =
        transport == SENDS ? MPI_WIN_NULL : fp_open_window(context->offers, transport == RMA);
    fp_lock();
    fp_context_t **place = &contexts;
    while (*place != NULL) {
        place = &(*place)->next;
    }
    *place = context;
    fp_unlock();
}

static fp_context_t *find_with_lock(MPI_Comm comm) {
    fp_lock();
    fp_context_t *context = fp_context_find(comm);
    fp_unlock();
    return context;
}

int FP_Setup(MPI_Comm comm, MPI_Info info) {
    int is_inter = 0;
    if (comm == MPI_COMM_NULL || (MPI_Comm_test_inter(comm, &is_inter), is_inter)) {
        return fp_raise(comm, MPI_ERR_COMM);
    }
    fp_start_library();
    if (find_with_lock(comm) != NULL) {
        return MPI_SUCCESS;
    }
    fp_context_t *context = malloc(sizeof *context);
    int choices[] = {read_transport(info), context == NULL};
    MPI_Allreduce(MPI_IN_PLACE, choices, 2, MPI_INT, MPI_MAX, comm);
    if (choices[0] == UNKNOWN || choices[1] || context == NULL) {
        free(context);
        return fp_raise(comm, choices[1] ? MPI_ERR_NO_MEM : MPI_ERR_INFO_VALUE);
    }
    create(context, comm, info, choices[0]);
    if (choices[0] == RMA && context->window == MPI_WIN_NULL) {
        destroy(context);
        return fp_raise(comm, MPI_ERR_WIN);
    }
    /* The predefined ones are never freed, and their attributes go too late for a collective. */
    if (comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF) {
        MPI_Comm_set_attr(comm, context_key, context);
    }
    return MPI_SUCCESS;
}

int FP_Get_round_comm(MPI_Comm comm, MPI_Comm *round_comm) {
    const fp_context_t *context = find_with_lock(comm);
    if (context == NULL) {
        return fp_raise(comm, MPI_ERR_COMM);
    }
    *round_comm = context->rounds;
    return MPI_SUCCESS;
}
