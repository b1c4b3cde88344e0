/* Stops a process whose Open MPI is not the one that the probe was built for.
 *
 * The plugin depends on the layout of Open MPI's internal structures, so under another build it
 * would corrupt memory or be skipped in silence. This file needs no Open MPI symbol, so it loads
 * under any version, and it runs as a constructor, before Open MPI reads anything of ours. */
#include "opal_config.h" /* defines _GNU_SOURCE and OPAL_IDENT_STRING */

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "probe/guard/builds.h"
#include "probe/guard/stop.h"

/* scripts/lib/plugin.sh defines them. */
extern const mb_build_t mb_libmpi_build, mb_libopen_pal_build;

typedef struct {
    const char *mpi; /* NULL in a launcher */
    const char *opal;
} paths_t;

static int find_paths(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    paths_t *paths = data;
    const char *name = strrchr(object->dlpi_name, '/');
    if (name == NULL) {
        return 0;
    }
    if (paths->opal == NULL && strstr(name, "open-pal") != NULL) {
        paths->opal = object->dlpi_name;
    } else if (strstr(name, "/libmpi.so") != NULL || strstr(name, "/libopen_mpi.so") != NULL) {
        paths->mpi = object->dlpi_name;
    }
    return 0;
}

/* Returns the running library's version, or NULL if it has none. The library is looked up by name
 * because Python and others load MPI with RTLD_LOCAL. */
static const char *running_version(const char *path) {
    void *opal = path != NULL ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (opal == NULL) {
        return NULL;
    }
    const char *version = dlsym(opal, "opal_version_string");
    dlclose(opal);
    return version;
}

static void refuse_another_build(const char *path, const mb_build_t *build) {
    if (path != NULL && !mb_is_build(path, build)) {
        char reason[2 * PATH_MAX];
        snprintf(reason, sizeof reason,
                 "the probe is stale: it was built for another build of Open MPI %s than %s",
                 OPAL_IDENT_STRING, path);
        mb_guard_stop(reason, "scripts/build-probe");
    }
}

__attribute__((constructor)) static void refuse_another_open_mpi(void) {
    paths_t paths = {NULL, NULL};
    dl_iterate_phdr(find_paths, &paths);
    const char *running = running_version(paths.opal);
    if (running != NULL && strcmp(running, OPAL_IDENT_STRING) != 0) {
        char reason[512];
        snprintf(reason, sizeof reason,
                 "the probe is stale: it was built for Open MPI %s, but this is Open MPI %s",
                 OPAL_IDENT_STRING, running);
        mb_guard_stop(reason, "scripts/build-probe");
    }
    refuse_another_build(paths.opal, &mb_libopen_pal_build);
    refuse_another_build(paths.mpi, &mb_libmpi_build);
}
