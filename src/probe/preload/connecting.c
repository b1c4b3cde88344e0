#include "probe/preload/connecting.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORDER_FILE "libmatchbench_recorder.so"
#define NOTE_FILE "unprofiled.txt"
#define SPELL_BOTH(name, ...) {"MPI_" #name, "PMPI_" #name},

enum { SOME_ERROR = 16 }; /* MPI_ERR_OTHER or MPI_ERR_INTERN, depending on the MPI */

mb_connection_t mb_connection;
atomic_bool mb_is_connected;

static const char *const symbols[MB_FUNCTIONS][MB_NAMES] = {MB_MPI_FUNCTIONS(SPELL_BOTH)};

/* Tells the driver why there is no profile. The first process to do so speaks for the job. */
__attribute__((format(printf, 1, 2))) static void explain(const char *format, ...) {
    const char *folder = getenv(MB_FOLDER_VARIABLE);
    char path[PATH_MAX];
    if (folder == NULL || snprintf(path, sizeof path, "%s/" NOTE_FILE, folder) >= PATH_MAX) {
        return;
    }
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) {
        va_list arguments;
        va_start(arguments, format);
        vdprintf(file, format, arguments);
        va_end(arguments);
        close(file);
    }
}

static const char *find_file(const void *address) {
    Dl_info found;
    return address != NULL && dladdr(address, &found) ? found.dli_fname : "";
}

/* Python and other hosts load MPI privately, where RTLD_NEXT does not look. */
static void *find_next(const char *symbol) {
    void *found = dlsym(RTLD_NEXT, symbol);
    const char *ours = find_file(symbols);
    for (const struct link_map *loaded = _r_debug.r_map; found == NULL && loaded != NULL;
         loaded = loaded->l_next) {
        bool is_other = loaded->l_name[0] != '\0' && strcmp(loaded->l_name, ours) != 0;
        void *handle = is_other ? dlopen(loaded->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle != NULL) {
            found = dlsym(handle, symbol);
            dlclose(handle);
        }
    }
    return found;
}

static void explain_other_mpi(const char *path) {
    if (strncmp(basename(path), "libmpi_abi", strlen("libmpi_abi")) == 0) {
        explain("it is built for the standard ABI of %s; build it without that, or name a compiler "
                "for that ABI, such as mpicc_abi, with --mpicc",
                path);
    } else {
        explain("it uses another MPI, %s; name that MPI's compiler with --mpicc", path);
    }
}

static bool is_expected(const char *mpi) {
    const char *expected = getenv(MB_EXPECTED_MPI_VARIABLE);
    char path[PATH_MAX];
    if (realpath(mpi, path) == NULL) {
        explain("its MPI has no PMPI functions");
        return false;
    }
    if (expected != NULL && strcmp(basename(path), expected) != 0) {
        explain_other_mpi(path);
        return false;
    }
    return true;
}

/*
 * A recorder that was built for another library has brought that one in beside the program's. Its
 * handles and constants would mean something else there. This holds even where nobody has said
 * which MPI to expect, as when the library is preloaded by hand.
 */
static bool shares_programs_mpi(void *recorder) {
    const char *unwrapped = "PMPI_Get_library_version";
    return dlsym(recorder, unwrapped) == find_next(unwrapped);
}

static void load_recorder(const char *mpi) {
    const char *ours = find_file(symbols);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s" RECORDER_FILE, (int)(basename(ours) - ours), ours);
    void *recorder = dlopen(path, RTLD_NOW);
    __typeof__(matchbench_connect) *connect = NULL;
    if (recorder != NULL) {
        *(void **)&connect = dlsym(recorder, "matchbench_connect");
    }
    if (connect == NULL) {
        explain("the profiler does not fit its MPI: %s", dlerror());
    } else if (!shares_programs_mpi(recorder)) {
        explain_other_mpi(mpi);
    } else {
        connect(&mb_connection);
    }
}

static void connect_once(void) {
    const char *mpi = find_file(find_next("PMPI_Init"));
    void *handle = mpi[0] == '\0' ? NULL : dlopen(mpi, RTLD_LAZY | RTLD_NOLOAD);
    for (int function = 0; function < MB_FUNCTIONS; function++) {
        for (int name = 0; name < MB_NAMES; name++) {
            void *found = dlsym(RTLD_NEXT, symbols[function][name]);
            if (found == NULL && handle != NULL) {
                found = dlsym(handle, symbols[function][name]);
            }
            *(void **)&mb_connection.targets[function][name] = found;
        }
    }
    if (is_expected(mpi)) {
        load_recorder(mpi);
    }
    mb_is_connected = true;
}

static int fail(void) {
    return SOME_ERROR;
}

mb_entry_point_t mb_connect_for(mb_function_id_t function, int name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, connect_once);
    mb_entry_point_t *target = &mb_connection.targets[function][name];
    if (*target == NULL) { /* it may lie in a library that was loaded later */
        *(void **)target = find_next(symbols[function][name]);
    }
    if (*target == NULL) {
        /* The program has asked whether the function exists, and has found only ours. */
        fprintf(stderr, "matchbench: the program calls %s, which only the profiler has\n",
                symbols[function][name]);
        return (mb_entry_point_t)fail;
    }
    return *target;
}

/* A program can start MPI without coming through here, and only its end shows that it did. */
__attribute__((destructor)) static void explain_if_passed_by(void) {
    for (const struct link_map *loaded = _r_debug.r_map; !mb_is_connected && loaded != NULL;
         loaded = loaded->l_next) {
        bool is_mpi = strncmp(basename(loaded->l_name), "libmpi", strlen("libmpi")) == 0;
        void *handle = is_mpi ? dlopen(loaded->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        int (*ask)(int *) = NULL, has_started = 0;
        if (handle != NULL) {
            *(void **)&ask = dlsym(handle, "PMPI_Initialized");
        }
        if (ask != NULL && ask(&has_started) == 0 && has_started) {
            explain("it started MPI without passing the preloaded profiler, as calls do that come "
                    "from dlsym on the handle of %s",
                    loaded->l_name);
            return;
        }
    }
}
