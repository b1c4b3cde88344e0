/* Asks the Python interpreter, where the program is one, which line this thread is running. */
#ifndef MB_PROBE_PMPI_PYTHON_H
#define MB_PROBE_PMPI_PYTHON_H

#include <stdbool.h>

typedef struct {
    void *code; /* the interpreter's object for a function or a module */
    int line;
} mb_python_place_t;

bool mb_python_find_place(mb_python_place_t *place);

/* A copy of its file's name. It keeps the code alive, so that no other gets the same address. */
char *mb_python_name_file(const mb_python_place_t *place);

#endif
