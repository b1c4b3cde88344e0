/* Gets guard.c loaded by an Open MPI that never opens our ob1, because it has one built in or was
 * told to use another PML. It poses as a component of two frameworks that every process opens
 * early (two, since a user's selection can skip one), and then withdraws. */
#include "opal_config.h"

#include "opal/constants.h"
#include "opal/mca/mca.h"

/* The one result for which Open MPI drops a component without a word. */
static int withdraw(void) {
    return OPAL_ERR_NOT_AVAILABLE;
}

typedef struct {
    mca_base_component_t base;
    mca_base_component_data_t data;
} guard_component_t;

#define GUARD_COMPONENT(framework)                                                                 \
    __attribute__((visibility("default")))                                                         \
    const guard_component_t mca_##framework##_matchbench_component = {                             \
        .base.mca_major_version = MCA_BASE_VERSION_MAJOR,                                          \
        .base.mca_minor_version = MCA_BASE_VERSION_MINOR,                                          \
        .base.mca_project_name = "opal",                                                           \
        .base.mca_type_name = #framework,                                                          \
        .base.mca_component_name = "matchbench",                                                   \
        .base.mca_register_component_params = withdraw,                                            \
    }

GUARD_COMPONENT(shmem);
GUARD_COMPONENT(reachable);
