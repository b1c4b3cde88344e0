#include "harness/environment/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* The start of Open MPI's mca_base_component_t, the same in every release since 2.0. */
typedef struct {
    int mca_version[3];
    char project_name[16];
    int project_version[3];
    char type_name[32];
    int type_version[3];
    char name[64];
} component_t;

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

void mb_library_observe(mb_library_t *library) {
    int length;
    memset(library, 0, sizeof *library);
    MPI_Get_library_version(library->version, &length);
    keep_first_line(library->version);

    /* The "pml" parameter holds the wish. Only this structure holds the choice. */
    const component_t *pml = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    if (pml != NULL && pml->mca_version[0] == 2 && memcmp(pml->type_name, "pml", 4) == 0) {
        snprintf(library->pml, sizeof library->pml, "%.63s", pml->name);
    }

    const char *(*get_ucx_version)(void);
    *(void **)&get_ucx_version = mb_library_find_ucx_symbol("ucp_get_version_string");
    if (get_ucx_version != NULL) {
        snprintf(library->ucx_version, sizeof library->ucx_version, "%s", get_ucx_version());
    }
}
