/* Runs an engine that needs the wildcard hints while both are set, and the list otherwise. */
#include "probe/ob1/internal.h"

#include "match/engines.h"
#include "opal/util/info_subscriber.h"

#if OMPI_MAJOR_VERSION >= 5
#include "ompi/instance/instance.h"
typedef const char *info_text_t;
#else
typedef char *info_text_t;
#endif

#define NO_ANY_SOURCE_KEY "mpi_assert_no_any_source"
#define NO_ANY_TAG_KEY "mpi_assert_no_any_tag"

static info_text_t on_hint(opal_infosubscriber_t *object, info_text_t key, info_text_t value) {
    mca_pml_ob1_comm_t *ob1 = ((ompi_communicator_t *)object)->c_pml_comm;
    mb_ob1_probe_t *probe = &ob1->probe;
    unsigned hint = strcmp(key, NO_ANY_TAG_KEY) == 0 ? MB_HINT_NO_ANY_TAG : MB_HINT_NO_ANY_SOURCE;
    bool asserted = opal_str_to_bool(value);

    OB1_MATCHING_LOCK(&ob1->matching_lock);
    probe->hints = (uint8_t)(asserted ? probe->hints | hint : probe->hints & ~hint);
    mb_ob1_switch_engine(probe,
                         probe->hints == MB_HINT_BOTH ? probe->requested_engine : &mb_match_list);
    OB1_MATCHING_UNLOCK(&ob1->matching_lock);
    return asserted ? "true" : "false";
}

static bool session_asserts(ompi_communicator_t *comm, info_text_t key) {
#if OMPI_MAJOR_VERSION >= 5
    /* MPI_Comm_create_from_group gives the communicator its session only after this has run. */
    ompi_instance_t *session =
        comm->instance != NULL ? comm->instance : comm->c_local_group->grp_instance;
    bool value = false;
    int found = 0;
    return session != NULL && session->super.s_info != NULL &&
           opal_info_get_bool(session->super.s_info, key, &value, &found) == OPAL_SUCCESS &&
           found && value;
#else
    (void)comm;
    (void)key;
    return false;
#endif
}

void mb_ob1_follow_hints(ompi_communicator_t *comm) {
    info_text_t keys[] = {NO_ANY_SOURCE_KEY, NO_ANY_TAG_KEY};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        /* Not as the default: ob1's own subscription has already stored a "false". */
        if (session_asserts(comm, keys[i])) {
            opal_info_set(comm->super.s_info, keys[i], "true");
        }
        opal_infosubscribe_subscribe(&comm->super, keys[i], "false", on_hint);
    }
}
