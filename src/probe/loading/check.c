/* Usage: check LIBRARY...
 * Loads an MPI's libraries, and succeeds only if the UCX that they bring in counts a search. */
#include <dlfcn.h>
#include <stdio.h>
#include <ucp/api/ucp.h>

#include "matchbench/ucx_probe.h"

enum { TRIAL_TAG = 12345 };

static void *ucx;

_Noreturn static void fail(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    exit(EXIT_FAILURE);
}

/* Linking to UCX would load it before the MPI could choose which. */
#define IN_UCX(function) ((__typeof__(&(function)))dlsym(ucx, #function))

static bool counts_a_search(mb_ucx_probe_t *probe) {
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_worker_params_t defaults = {.field_mask = 0};
    ucp_context_h context;
    ucp_worker_h worker;
    if (IN_UCX(ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &features, NULL, &context) !=
            UCS_OK ||
        IN_UCX(ucp_worker_create)(context, &defaults, &worker) != UCS_OK) {
        fail("UCX does not start");
    }
    static mb_match_counts_t counts;
    static mb_match_counts_t *by_context[] = {&counts};
    probe->context_mask = 0;
    mb_ucx_count_into(probe, by_context);
    ucp_tag_recv_info_t found;
    IN_UCX(ucp_tag_probe_nb)(worker, TRIAL_TAG, UINT64_MAX, 0, &found);
    IN_UCX(ucp_worker_destroy)(worker);
    IN_UCX(ucp_cleanup)(context);
    return probe->latest_receive_tag == TRIAL_TAG;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (dlopen(argv[i], RTLD_LAZY | RTLD_GLOBAL) == NULL) {
            fail(dlerror());
        }
    }
    ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (ucx == NULL) {
        fail("no libucp is loaded");
    }
    mb_ucx_probe_t *probe = dlsym(ucx, MB_UCX_PROBE_SYMBOL);
    if (probe == NULL) {
        fail("the libucp that was loaded is not the patched one");
    }
    if (!counts_a_search(probe)) {
        fail("the libucp that was loaded has no hooks in its tag matching");
    }
    return EXIT_SUCCESS;
}
