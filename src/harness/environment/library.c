#include "harness/environment/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "harness/common/job.h"
#include "harness/common/remedy.h"
#include "identify_mpi/pml.h"

enum { SECONDS_TO_WAIT_FOR_RANK_0 = 5 };

static void keep_first_line(char *text) {
    char *out = text;
    for (const char *in = text; *in != '\0' && *in != '\n'; in++) {
        if (!isspace((unsigned char)*in)) {
            *out++ = *in;
        } else if (out > text && out[-1] != ' ') {
            *out++ = ' ';
        }
    }
    *out = '\0';
}

void *mb_library_find_ucx_symbol(const char *name) {
    void *ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (ucx == NULL) {
        return NULL;
    }
    void *symbol = dlsym(ucx, name);
    dlclose(ucx);
    return symbol;
}

mb_ucx_probe_t *mb_library_find_ucx_probe(void) {
    mb_ucx_probe_t *probe = mb_library_find_ucx_symbol(MB_UCX_PROBE_SYMBOL);
    if (probe != NULL && probe->version != MB_UCX_PROBE_VERSION) {
        /* Rank 0 ends the job, so the message appears once. A rank that outlives the wait is on a
         * host with another probe than rank 0's, and speaks for itself. */
        if (mb_job.rank != 0) {
            sleep(SECONDS_TO_WAIT_FOR_RANK_0);
        }
        mb_error_t error;
        mb_error_set(&error,
                     "the UCX probe has version %u, but this build of matchbench needs %d; %s",
                     probe->version, MB_UCX_PROBE_VERSION,
                     mb_choose_remedy("run scripts/build-probe --ucx again"));
        mb_abandon(MB_UNSUPPORTED, error.message);
    }
    return probe;
}

void mb_library_observe(mb_library_t *library) {
    int length;
    memset(library, 0, sizeof *library);
    MPI_Get_library_version(library->version, &length);
    keep_first_line(library->version);

    snprintf(library->pml, sizeof library->pml, "%.63s", mb_find_selected_pml(RTLD_DEFAULT));

    const char *(*get_ucx_version)(void);
    *(void **)&get_ucx_version = mb_library_find_ucx_symbol("ucp_get_version_string");
    if (get_ucx_version != NULL) {
        snprintf(library->ucx_version, sizeof library->ucx_version, "%s", get_ucx_version());
    }
}
