/* Which PML an Open MPI has chosen. Header only, because identify_mpi links no library of ours. */
#ifndef MB_IDENTIFY_MPI_PML_H
#define MB_IDENTIFY_MPI_PML_H

#include <dlfcn.h>
#include <string.h>

/* The start of Open MPI's mca_base_component_t, the same in every release since 2.0. */
typedef struct {
    int mca_version[3];
    char project_name[16];
    int project_version[3];
    char type_name[32];
    int type_version[3];
    char name[64];
} mb_ompi_component_t;

/*
 * Empty under another library. The "pml" parameter holds only the wish, and this the choice.
 * `library` is a handle for dlsym.
 */
static inline const char *mb_find_selected_pml(void *library) {
    const mb_ompi_component_t *pml = dlsym(library, "mca_pml_base_selected_component");
    if (pml != NULL && pml->mca_version[0] == 2 && memcmp(pml->type_name, "pml", 4) == 0) {
        return pml->name;
    }
    return "";
}

#endif
