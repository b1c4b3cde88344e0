/* The probe's MCA parameters. */
#include "probe/ob1/internal.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/launcher.h"
#include "opal/mca/base/mca_base_var_enum.h"
#include "probe/engine_choice.h"

enum { MAX_ENGINES = 32, EXIT_BAD_INPUT = 2 };

/* Going on with a default would run, and label, something that the user did not ask for. */
static _Noreturn void refuse(const char *name, const char *expected) {
    if (mb_launcher_read().rank == 0) {
        fprintf(stderr, "matchbench probe: %s%s must be %s\n",
                strcmp(name, MB_ENGINE_VARIABLE) == 0 ? "" : "pml_ob1_", name, expected);
    } else {
        sleep(1); /* an earlier exit could end rank 0 before it has spoken */
    }
    _exit(EXIT_BAD_INPUT);
}

static bool register_int(const char *name, const char *help, mca_base_var_enum_t *choices,
                         int *storage) {
    return mca_base_component_var_register(
               &mca_pml_ob1_component.pmlm_version, name, help, MCA_BASE_VAR_TYPE_INT, choices, 0,
               MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_LOCAL, storage) >= 0;
}

static void register_profile(const char *name, const char *help, mca_base_var_type_t type,
                             void *storage) {
    if (mca_base_component_var_register(&mca_pml_ob1_component.pmlm_version, name, help, type, NULL,
                                        0, 0, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_READONLY,
                                        storage) < 0) {
        refuse(name, "of its type; see ompi_info");
    }
}

static _Noreturn void refuse_choice(const char *name, const mca_base_var_enum_value_t *values) {
    char expected[512] = "one of:";
    for (; values->string != NULL; values++) {
        size_t used = strlen(expected);
        snprintf(expected + used, sizeof expected - used, " %s", values->string);
    }
    refuse(name, expected);
}

/* Our own variable sets only the default, so Open MPI's parameter wins wherever that is given. */
static int find_default_engine(const mca_base_var_enum_value_t *engines) {
    const char *name = mb_find_own_engine_choice();
    if (name == NULL) {
        return 0;
    }
    for (const mca_base_var_enum_value_t *engine = engines; engine->string != NULL; engine++) {
        if (strcmp(engine->string, name) == 0) {
            return engine->value;
        }
    }
    refuse_choice(MB_ENGINE_VARIABLE, engines);
}

/* The caller releases the result. */
static mca_base_var_enum_t *register_choice(const char *name, const char *help,
                                            const mca_base_var_enum_value_t *values, int *storage) {
    mca_base_var_enum_t *choices = NULL;
    if (mca_base_var_enum_create(name, values, &choices) != OPAL_SUCCESS) {
        mb_ob1_out_of_memory();
    }
    if (!register_int(name, help, choices, storage)) {
        refuse_choice(name, values);
    }
    return choices;
}

void mb_ob1_register(void) {
    static const mca_base_var_enum_value_t level_values[] = {
        {MB_PROBE_OFF, "off"}, {MB_PROBE_DEPTH, "depth"}, {MB_PROBE_TIME, "time"}, {0, NULL}};
    mca_base_var_enum_value_t engine_values[MAX_ENGINES + 2] = {{0, "stock"}};
    for (int i = 0; i < MAX_ENGINES && mb_match_engines[i] != NULL; i++) {
        engine_values[i + 1] = (mca_base_var_enum_value_t){i + 1, mb_match_engines[i]->name};
    }

    mb_ob1_params = (mb_ob1_params_t){
        find_default_engine(engine_values), MB_PROBE_OFF, MB_MATCH_DEFAULT_BINS, NULL, true, 0};
    mca_base_var_enum_t *engines =
        register_choice("match_engine", "matchbench: matching engine of new communicators",
                        engine_values, &mb_ob1_params.engine);
    mca_base_var_enum_t *levels =
        register_choice("match_probe", "matchbench: what to count on new communicators",
                        level_values, &mb_ob1_params.level);
    if (!register_int("match_bins", "matchbench: buckets in each queue of the bins engine", NULL,
                      &mb_ob1_params.bins) ||
        mb_ob1_params.bins < 1 || mb_ob1_params.bins > MB_MATCH_MAX_BINS) {
        refuse("match_bins", "from 1 to 16777216");
    }
    register_profile("match_profile", "matchbench: an existing folder for each process's profile",
                     MCA_BASE_VAR_TYPE_STRING, &mb_ob1_params.profile);
    register_profile("match_profile_counts", "matchbench: false profiles only the run time",
                     MCA_BASE_VAR_TYPE_BOOL, &mb_ob1_params.profile_counts);
    register_profile("match_trace_bytes", "matchbench: the cap of a trace beside it; 0 for none",
                     MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, &mb_ob1_params.trace_bytes);
    mb_ob1_register_pvars(engines);
    OBJ_RELEASE(engines);
    OBJ_RELEASE(levels);
}
