/* Stops a process whose Open MPI is not the one that the probe was built for.
 *
 * The plugin depends on the layout of Open MPI's internal structures, so under another version it
 * would corrupt memory or be skipped in silence. This file needs no Open MPI symbol, so it loads
 * under any version, and it runs as a constructor, before Open MPI reads anything of ours. */
#include "opal_config.h" /* defines _GNU_SOURCE and OPAL_IDENT_STRING */

#include <dlfcn.h>
#include <link.h>

#include "probe/guard/stop.h"

static int find_opal(struct dl_phdr_info *object, size_t size, void *path) {
    (void)size;
    const char *name = strrchr(object->dlpi_name, '/');
    if (name == NULL || strstr(name, "open-pal") == NULL) {
        return 0;
    }
    *(const char **)path = object->dlpi_name;
    return 1;
}

/* Returns the running library's version, or NULL if it has none. The library is looked up by name
 * because Python and others load MPI with RTLD_LOCAL. */
static const char *running_version(void) {
    const char *path = NULL;
    dl_iterate_phdr(find_opal, (void *)&path);
    void *opal = path != NULL ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (opal == NULL) {
        return NULL;
    }
    const char *version = dlsym(opal, "opal_version_string");
    dlclose(opal);
    return version;
}

__attribute__((constructor)) static void refuse_another_version(void) {
    const char *running = running_version();
    if (running == NULL || strcmp(running, OPAL_IDENT_STRING) == 0) {
        return;
    }
    char reason[512];
    snprintf(reason, sizeof reason,
             "the probe is stale: it was built for Open MPI %s, but this is Open MPI %s",
             OPAL_IDENT_STRING, running);
    mb_guard_stop(reason, "scripts/build-probe");
}
