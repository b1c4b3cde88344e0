/* From a return address to the place in the user's program that made the call. */
#ifndef MB_PROBE_CALLERS_H
#define MB_PROBE_CALLERS_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

enum { MB_MOST_FRAMES = 24 };

typedef struct {
    const char *file, *function; /* the function is empty unless the file exports it */
    size_t offset;               /* as addr2line takes it */
    bool is_main_program;        /* then `file` is only the name that it was started by */
} mb_caller_t;

static inline bool mb_is_library_file(const char *name) {
    static const char *const prefixes[] = {"libmpi", "libopen-", "liboshmem",
                                           "mca_",   "libmca_",  "libmatchbench"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* False for an address in MPI, in one of its language bindings, or in matchbench. */
static inline bool mb_find_caller(const void *return_address, mb_caller_t *caller) {
    Dl_info found;
    struct link_map *loaded;
    if (!dladdr1(return_address, &found, (void **)&loaded, RTLD_DL_LINKMAP) ||
        mb_is_library_file(basename(found.dli_fname))) {
        return false;
    }
    /* One byte back lies inside the call, whereas the return address may be on the next line. */
    *caller = (mb_caller_t){found.dli_fname, found.dli_sname == NULL ? "" : found.dli_sname,
                            (size_t)return_address - loaded->l_addr - 1, loaded->l_name[0] == '\0'};
    return true;
}

#endif
