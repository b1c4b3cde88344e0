/* Stops a process that has the patched libucp on top of another UCX than it was built for. libucp
 * depends on the layout of the structures beneath it, and the run would carry the wrong version. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <link.h>

#include "probe/guard/stop.h"
#include "probe/loading/installed.h"

static bool is_foreign(const char *path) {
    if (mb_file_name_starts_with(path, "libuct.so")) {
        return !mb_is_installed_library(path, "libuct.so.0") ||
               !mb_is_build(path, &mb_libuct_build);
    }
    if (mb_file_name_starts_with(path, "libucs.so")) {
        return !mb_is_installed_library(path, "libucs.so.0") ||
               !mb_is_build(path, &mb_libucs_build);
    }
    return false;
}

static bool is_mpi(const char *path) {
    return mb_file_name_starts_with(path, "libmpi.so") ||
           mb_file_name_starts_with(path, "libmpi_abi.so") ||
           mb_file_name_starts_with(path, "libopen_mpi.so") ||
           mb_file_name_starts_with(path, "libmpich.so");
}

typedef struct {
    const char *foreign_ucx;
    const char *mpi;
    bool has_expected_mpi; /* among several: Open MPI 6 has a libmpi on top of its libopen_mpi */
} findings_t;

static int inspect(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    findings_t *found = data;
    if (is_foreign(object->dlpi_name)) {
        found->foreign_ucx = object->dlpi_name;
    } else if (is_mpi(object->dlpi_name)) {
        found->mpi = object->dlpi_name;
        found->has_expected_mpi |= mb_is_same_file(found->mpi, mb_only_mpi_library);
    }
    return 0;
}

/* It runs before UCX's own constructors, which already call into libucs. */
__attribute__((constructor(101))) static void refuse_another_installation(void) {
    findings_t found = {NULL, NULL, false};
    dl_iterate_phdr(inspect, &found);
    const char *misfit = found.foreign_ucx;
    /* The probe stands in for this one, so a mended libucp would be undone in silence. */
    char replaced[PATH_MAX];
    snprintf(replaced, sizeof replaced, "%s/libucp.so.0", mb_ucx_folder);
    if (misfit == NULL && !mb_is_build(replaced, &mb_libucp_build)) {
        misfit = replaced;
    }
    if (mb_only_mpi_library[0] != '\0') {
        /* Preloaded, the probe is in shells too, and brings its own UCX into any other MPI. */
        if (found.mpi == NULL) {
            return;
        }
        misfit = found.has_expected_mpi ? misfit : found.mpi;
    }
    if (misfit != NULL) {
        char reason[2 * PATH_MAX];
        snprintf(reason, sizeof reason, "the UCX probe was built for %s, not for %s as it is now",
                 mb_ucx_folder, misfit);
        mb_guard_stop(reason, "scripts/build-probe --ucx");
    }
}
