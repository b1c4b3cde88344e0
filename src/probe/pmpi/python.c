/* These functions of CPython's stable interface have existed since 3.9. */
#include "probe/pmpi/python.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static struct {
    bool is_whole;
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int state);
    void *(*PyEval_GetFrame)(void);
    int (*PyFrame_GetLineNumber)(void *frame);
    void *(*PyFrame_GetCode)(void *frame);
    void *(*PyObject_GetAttrString)(void *object, const char *name);
    void *(*PyUnicode_EncodeFSDefault)(void *text);
    char *(*PyBytes_AsString)(void *bytes);
    void (*Py_IncRef)(void *object);
    void (*Py_DecRef)(void *object);
} python;

#define FIND(name) ((*(void **)&python.name = dlsym(RTLD_DEFAULT, #name)) != NULL)

static void find_functions(void) {
    python.is_whole = FIND(Py_IsInitialized) && FIND(PyGILState_Ensure) &&
                      FIND(PyGILState_Release) && FIND(PyEval_GetFrame) &&
                      FIND(PyFrame_GetLineNumber) && FIND(PyFrame_GetCode) &&
                      FIND(PyObject_GetAttrString) && FIND(PyUnicode_EncodeFSDefault) &&
                      FIND(PyBytes_AsString) && FIND(Py_IncRef) && FIND(Py_DecRef);
}

/* mpi4py gives up the interpreter's lock around a call, and takes it back afterwards anyway. */
bool mb_python_find_place(mb_python_place_t *place) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    if (!python.is_whole || !python.Py_IsInitialized()) {
        return false;
    }
    int state = python.PyGILState_Ensure();
    void *frame = python.PyEval_GetFrame();
    if (frame != NULL) {
        *place =
            (mb_python_place_t){python.PyFrame_GetCode(frame), python.PyFrame_GetLineNumber(frame)};
        python.Py_DecRef(place->code); /* the running frame still holds it */
    }
    python.PyGILState_Release(state);
    return frame != NULL;
}

char *mb_python_name_file(const mb_python_place_t *place) {
    int state = python.PyGILState_Ensure();
    python.Py_IncRef(place->code);
    void *name = python.PyObject_GetAttrString(place->code, "co_filename");
    void *bytes = name == NULL ? NULL : python.PyUnicode_EncodeFSDefault(name);
    char *copy = strdup(bytes == NULL ? "?" : python.PyBytes_AsString(bytes));
    python.Py_DecRef(bytes);
    python.Py_DecRef(name);
    python.PyGILState_Release(state);
    return copy;
}
