/* The installation that a UCX probe was built for. scripts/lib/ucx-loading.sh defines it. */
#ifndef MB_PROBE_LOADING_INSTALLED_H
#define MB_PROBE_LOADING_INSTALLED_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "probe/guard/builds.h"

extern const char mb_ucx_folder[];
extern const mb_build_t mb_libucp_build, mb_libucs_build, mb_libuct_build;
extern const char mb_only_mpi_library[]; /* empty unless the probe is preloaded */

static inline bool mb_file_name_starts_with(const char *path, const char *start) {
    const char *slash = strrchr(path, '/');
    return slash != NULL && strncmp(slash + 1, start, strlen(start)) == 0;
}

static inline bool mb_is_same_file(const char *path, const char *other_path) {
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

/* Whether `path` is, by any name, that library of the installation. */
static inline bool mb_is_installed_library(const char *path, const char *library) {
    char installed[PATH_MAX];
    snprintf(installed, sizeof installed, "%s/%s", mb_ucx_folder, library);
    return mb_is_same_file(path, installed);
}

#endif
