/*
 * Tells two builds of one version of a library apart, by their size and their first bytes. Those
 * hold the size of every segment and the linker's build id. Every rank checks as it starts, so
 * reading whole files would load a shared file system.
 */
#ifndef MB_PROBE_GUARD_BUILDS_H
#define MB_PROBE_GUARD_BUILDS_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* define_build, in scripts/lib/library-builds.sh, prints one. */
typedef struct {
    off_t bytes;
    unsigned char start[1024];
} mb_build_t;

static inline bool mb_is_build(const char *path, const mb_build_t *build) {
    struct stat status;
    unsigned char start[sizeof build->start] = {0};
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return false;
    }
    bool is_same = fstat(fileno(file), &status) == 0 && status.st_size == build->bytes &&
                   fread(start, 1, sizeof start, file) > 0 &&
                   memcmp(start, build->start, sizeof start) == 0;
    fclose(file);
    return is_same;
}

#endif
