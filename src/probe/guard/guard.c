/* Stops a process whose Open MPI is not the one that the probe was built for.
 *
 * The plugin depends on the layout of Open MPI's internal structures, so under another version it
 * would corrupt memory or be skipped in silence. This file needs no Open MPI symbol, so it loads
 * under any version, and it runs as a constructor, before Open MPI reads anything of ours. */
#include "opal_config.h" /* defines _GNU_SOURCE and OPAL_IDENT_STRING */

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_UNSUPPORTED = 77, SECONDS_TO_WAIT_FOR_RANK_0 = 5 };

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

static int is_rank_0_or_tool(void) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (rank == NULL) {
        rank = getenv("PMIX_RANK");
    }
    return rank == NULL || strcmp(rank, "0") == 0;
}

__attribute__((constructor)) static void refuse_another_version(void) {
    const char *running = running_version();
    if (running == NULL || strcmp(running, OPAL_IDENT_STRING) == 0) {
        return;
    }
    /* The launcher ends the job when rank 0 exits, so the message appears once. A rank that
     * outlives the wait is on a host that differs from rank 0's, and speaks for itself. */
    if (!is_rank_0_or_tool()) {
        sleep(SECONDS_TO_WAIT_FOR_RANK_0);
    }
    fprintf(stderr,
            "matchbench: the probe is stale: it was built for Open MPI %s, but this is Open MPI "
            "%s. Rerun scripts/build-probe, or use a shell that has not sourced its env.sh.\n",
            OPAL_IDENT_STRING, running);
    fflush(NULL);
    _exit(EXIT_UNSUPPORTED);
}
