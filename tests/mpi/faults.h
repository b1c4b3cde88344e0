#ifndef MB_TESTS_FAULTS_H
#define MB_TESTS_FAULTS_H

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Found at run time, so that programs without OpenSHMEM do not load it. */
#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static inline bool is_planted(const char *name) {
    const char *fault = getenv("FAULT");
    return fault != NULL && strcmp(fault, name) == 0;
}

bool loses_message(MPI_Datatype type);

/* For every put and get. Returns the size to move. */
size_t plant_in_transfer(size_t size);

#endif
