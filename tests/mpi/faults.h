#ifndef MB_TESTS_FAULTS_H
#define MB_TESTS_FAULTS_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool is_planted(const char *name) {
    const char *fault = getenv("FAULT");
    return fault != NULL && strcmp(fault, name) == 0;
}

/* For every put and get. Returns the size to move. */
size_t plant_in_transfer(size_t size);

#endif
