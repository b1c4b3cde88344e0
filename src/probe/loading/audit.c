/* For LD_AUDIT. The loader shows it each file that it is about to try, even one from an RPATH. It
 * swaps the libucp that the probe was built for, so any other UCX is left alone, and a program that
 * does not load UCX still does not. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <link.h>

#include "probe/loading/installed.h"

#define EXPORTED __attribute__((visibility("default")))

static char patched_library[PATH_MAX];

/* The patched library lies beside this one. A result of 0 tells the loader to drop this one. */
EXPORTED unsigned int la_version(unsigned int version) {
    Dl_info self;
    const char *slash = dladdr(patched_library, &self) != 0 ? strrchr(self.dli_fname, '/') : NULL;
    if (slash == NULL) {
        return 0;
    }
    snprintf(patched_library, sizeof patched_library, "%.*s/libucp.so.0",
             (int)(slash - self.dli_fname), self.dli_fname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): link.h fixes the types */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag) {
    (void)cookie;
    (void)flag;
    bool is_original =
        mb_file_name_starts_with(name, "libucp.so") && mb_is_installed_library(name, "libucp.so.0");
    return is_original ? patched_library : (char *)name;
}
