/*
 * Says so when a rank that was asked for an engine matches without it.
 *
 * A probe cannot report that it is absent, as when an MPI brings its own UCX or chooses another
 * PML. So this is a component of Open MPI's "hook" framework, which any Open MPI loads from the
 * component path and calls at the end of MPI_Init. It uses no header or symbol of Open MPI's at
 * build time, so one file serves every version.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <limits.h>

#include "identify_mpi/pml.h"
#include "matchbench/ucx_probe.h"
#include "probe/engine_choice.h"
#include "probe/guard/stop.h"

static const char *name_file_of(const void *address) {
    Dl_info found;
    return address != NULL && dladdr(address, &found) != 0 ? found.dli_fname : "an unknown file";
}

/* Only the patched ob1 has this parameter. */
static bool has_ob1_probe(void *mpi) {
    int (*find_parameter)(const char *name, int *index);
    *(void **)&find_parameter = dlsym(mpi, "mca_base_var_find_by_name");
    int index;
    return find_parameter != NULL && find_parameter("pml_ob1_match_engine", &index) == 0;
}

static void find_why_not_in_ucx(const char *engine, char *reason, size_t size) {
    void *ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (ucx == NULL || dlsym(ucx, MB_UCX_PROBE_SYMBOL) == NULL) {
        snprintf(reason, size,
                 "pml ucx runs on %s, which has no probe; build the UCX probe for this MPI",
                 name_file_of(ucx == NULL ? NULL : dlsym(ucx, "ucp_worker_create")));
    } else if (strcmp(engine, MB_UCX_ENGINE) != 0 && mb_find_own_engine_choice() == NULL) {
        /* The probe itself refuses such a name in our own variable. */
        snprintf(reason, size, "pml ucx has only " MB_UCX_ENGINE);
    }
    if (ucx != NULL) {
        dlclose(ucx);
    }
}

/* Leaves `reason` as it is where the engine is on. */
static void find_why_not(void *mpi, const char *engine, char *reason, size_t size) {
    const char *pml = mb_find_selected_pml(mpi);
    if (strcmp(pml, "ucx") == 0) {
        find_why_not_in_ucx(engine, reason, size);
    } else if (strcmp(pml, "ob1") != 0) {
        snprintf(reason, size, "engines need pml ob1 or ucx, and this is pml %s", pml);
    } else if (!has_ob1_probe(mpi)) {
        snprintf(reason, size, "pml ob1 runs without its probe; build that for this MPI");
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Open MPI fixes the types */
static void check_engine(int argc, char **argv, int requested, int *provided) {
    (void)argc, (void)argv, (void)requested, (void)provided;
    const char *engine = mb_read_engine_variable(mb_name_deciding_engine_variable());
    if (engine == NULL || strcmp(engine, "stock") == 0) {
        return;
    }
    /* The caller is the MPI library, whose symbols are not global where Python has loaded it. */
    void *mpi = dlopen(name_file_of(__builtin_return_address(0)), RTLD_LAZY | RTLD_NOLOAD);
    char reason[2 * PATH_MAX] = "";
    find_why_not(mpi != NULL ? mpi : RTLD_DEFAULT, engine, reason, sizeof reason);
    if (mpi != NULL) {
        dlclose(mpi);
    }
    bool is_fatal = mb_is_engine_required();
    if (reason[0] == '\0' || (!is_fatal && mb_launcher_read().rank != 0)) {
        return;
    }
    mb_guard_let_rank_0_speak();
    fprintf(stderr, "matchbench probe: the %s engine is not in use, because %s\n", engine, reason);
    if (is_fatal) {
        _exit(MB_GUARD_EXIT_UNSUPPORTED);
    }
}

/* The layout of ompi_hook_base_component_1_0_0_t, in ompi/mca/hook/hook.h. */
typedef struct {
    mb_ompi_component_t names;
    int own_version[3];
    void (*life_cycle[4])(void);
    char flags_and_data[68];
    void (*earlier_hooks[8])(void);
    void (*at_end_of_init)(int argc, char **argv, int requested, int *provided);
    void (*later_hooks[3])(void);
} hook_component_t;

__attribute__((visibility("default"))) hook_component_t mca_hook_matchbench_component = {
    .names = {.mca_version = {2, 1, 0},
              .project_name = "ompi",
              .type_name = "hook",
              .type_version = {1, 0, 0},
              .name = "matchbench"},
    .at_end_of_init = check_engine,
};
