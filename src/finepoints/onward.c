#include "finepoints/onward.h"

#include <dlfcn.h>
#include <string.h>

/* A program that is linked statically has no next library, and keeps these. */
#define USE_PMPI(name) .name = PMPI_##name,
fp_request_calls_t fp_onward = {FP_FOR_EACH_WRAPPED_CALL(USE_PMPI)};

static void look_up(const char *name, void *call) {
    void *found = dlsym(RTLD_NEXT, name);
    if (found != NULL) {
        memcpy(call, &found, sizeof found);
    }
}

__attribute__((constructor)) static void look_up_all(void) {
#define LOOK_UP(name) look_up("MPI_" #name, (void *)&fp_onward.name);
    FP_FOR_EACH_WRAPPED_CALL(LOOK_UP)
}
