/* From a return address to the place in the user's program that made the call. */
#ifndef MB_PROBE_CALLERS_H
#define MB_PROBE_CALLERS_H

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

enum { MB_MOST_FRAMES = 24 };

typedef enum {
    MB_FILE_OF_PROGRAM,
    MB_FILE_OF_MPI, /* or of a transport beneath it */
    MB_FILE_OF_FORTRAN_BINDING,
    MB_FILE_OF_PYTHON_BINDING,
    MB_FILE_OF_OTHER_WRAPPERS, /* C++ bindings, OpenSHMEM, and our preloaded library */
    MB_FILE_OF_RECORDER
} mb_file_role_t;

static inline mb_file_role_t mb_find_file_role(const char *path) {
    /* The first that fits decides. */
    static const struct {
        const char *pattern;
        mb_file_role_t role;
    } files[] = {
        {"*/mpi4py/MPI.*", MB_FILE_OF_PYTHON_BINDING},
        {"*/libmpi_mpifh*", MB_FILE_OF_FORTRAN_BINDING},
        {"*/libmpi_usempi*", MB_FILE_OF_FORTRAN_BINDING},
        {"*/libmpifort*", MB_FILE_OF_FORTRAN_BINDING},
        {"*/libmpichfort*", MB_FILE_OF_FORTRAN_BINDING},
        {"*/libmpi*cxx*", MB_FILE_OF_OTHER_WRAPPERS},
        {"*/liboshmem*", MB_FILE_OF_OTHER_WRAPPERS},
        {"*/libmatchbench_recorder*", MB_FILE_OF_RECORDER},
        {"*/libmatchbench*", MB_FILE_OF_OTHER_WRAPPERS},
        {"*/libmpi[._]*", MB_FILE_OF_MPI},
        {"*/libmpich*", MB_FILE_OF_MPI},
        {"*/libopen-*", MB_FILE_OF_MPI},
        {"*/libopen_mpi*", MB_FILE_OF_MPI},
        {"*/mca_*.so", MB_FILE_OF_MPI},
        {"*/libmca_*", MB_FILE_OF_MPI},
        {"*/libuc[mpst][._]*", MB_FILE_OF_MPI},
        {"*/libfabric.*", MB_FILE_OF_MPI},
        {"*/lib*-fi.so", MB_FILE_OF_MPI},
        {"*/libpsm*", MB_FILE_OF_MPI},
    };
    const char *name = strrchr(path, '/');
    for (size_t i = 0; name != NULL && i < sizeof files / sizeof *files; i++) {
        const char *text = files[i].role == MB_FILE_OF_PYTHON_BINDING ? path : name;
        if (fnmatch(files[i].pattern, text, 0) == 0) {
            return files[i].role;
        }
    }
    return MB_FILE_OF_PROGRAM;
}

typedef struct {
    const char *file, *function; /* the function is empty unless the file exports it */
    size_t offset;               /* as addr2line takes it */
} mb_caller_t;

/* False for an address in MPI, in one of its language bindings, or in matchbench. */
static inline bool mb_find_caller(const void *return_address, mb_caller_t *caller) {
    Dl_info found;
    struct link_map *loaded;
    if (!dladdr1(return_address, &found, (void **)&loaded, RTLD_DL_LINKMAP) ||
        mb_find_file_role(found.dli_fname) != MB_FILE_OF_PROGRAM) {
        return false;
    }
    /* One byte back lies inside the call, whereas the return address may be on the next line. */
    *caller = (mb_caller_t){found.dli_fname, found.dli_sname == NULL ? "" : found.dli_sname,
                            (size_t)return_address - loaded->l_addr - 1};
    return true;
}

#endif
