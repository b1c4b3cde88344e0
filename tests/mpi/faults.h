#ifndef MB_TESTS_FAULTS_H
#define MB_TESTS_FAULTS_H

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Found at run time, so that programs without OpenSHMEM do not load it. */
#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

/* FAULT holds one name, or several with commas between them. */
static inline bool is_planted(const char *name) {
    for (const char *item = getenv("FAULT"); item != NULL && *item != '\0';) {
        size_t length = strcspn(item, ",");
        if (length == strlen(name) && strncmp(item, name, length) == 0) {
            return true;
        }
        item += length + (item[length] == ',');
    }
    return false;
}

static inline bool is_derived(MPI_Datatype type) {
    int integers, addresses, types, combiner;
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return combiner != MPI_COMBINER_NAMED;
}

bool loses_message(MPI_Datatype type);

/* For every put and get. Returns the size to move. */
size_t plant_in_transfer(size_t size);

#endif
