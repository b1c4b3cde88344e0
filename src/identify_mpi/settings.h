/*
 * Prints the settings that are in effect in this process, however they were set, one on each line:
 * "identify_setting", its kind, its name and its value, with tabs between them.
 */
#ifndef MB_IDENTIFY_MPI_SETTINGS_H
#define MB_IDENTIFY_MPI_SETTINGS_H

#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MB_NAME_SIZE = 256, MB_VALUE_SIZE = 8192 };

static inline void mb_print_setting(const char *kind, const char *name, const char *value) {
    printf("identify_setting\t%s\t%s\t%.*s\n", kind, name, (int)strcspn(value, "\n"), value);
}

/* Libraries differ in whether a choice is a number or a word, so it is a word wherever it can be.
 */
static inline void mb_spell_number(long long number, MPI_T_enum choices, char *text) {
    int count = 0, length = 0;
    if (choices != MPI_T_ENUM_NULL) {
        MPI_T_enum_get_info(choices, &count, NULL, &length);
    }
    for (int i = 0; i < count; i++) {
        int value;
        length = MB_VALUE_SIZE;
        if (MPI_T_enum_get_item(choices, i, &value, text, &length) == MPI_SUCCESS &&
            value == number) {
            return;
        }
    }
    snprintf(text, MB_VALUE_SIZE, "%lld", number);
}

typedef union {
    char text[MB_VALUE_SIZE];
    int whole[2]; /* MPICH has ranges */
    unsigned natural;
    long long wide;
    double real;
} mb_control_value_t;

static inline void mb_spell_value(const mb_control_value_t *value, MPI_Datatype type, int count,
                                  MPI_T_enum choices, char *text) {
    if (type == MPI_CHAR) {
        snprintf(text, MB_VALUE_SIZE, "%s", value->text);
    } else if (type == MPI_DOUBLE) {
        snprintf(text, MB_VALUE_SIZE, "%g", value->real);
    } else if (type == MPI_INT && count == 2) {
        snprintf(text, MB_VALUE_SIZE, "%d:%d", value->whole[0], value->whole[1]);
    } else if (type == MPI_C_BOOL) {
        snprintf(text, MB_VALUE_SIZE, "%s", value->text[0] ? "true" : "false");
    } else if (type == MPI_INT) {
        mb_spell_number(value->whole[0], choices, text);
    } else {
        mb_spell_number(type == MPI_UNSIGNED ? value->natural : value->wide, choices, text);
    }
}

static inline void mb_print_control_variable(int index) {
    char name[MB_NAME_SIZE], text[MB_VALUE_SIZE];
    int name_length = sizeof name, help_length = 0, verbosity, bound_to, scope, count;
    MPI_Datatype type;
    MPI_T_enum choices = MPI_T_ENUM_NULL;
    MPI_T_cvar_handle handle;
    if (MPI_T_cvar_get_info(index, name, &name_length, &verbosity, &type, &choices, NULL,
                            &help_length, &bound_to, &scope) != MPI_SUCCESS ||
        bound_to != MPI_T_BIND_NO_OBJECT ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) != MPI_SUCCESS) {
        return;
    }
    /* Open MPI copies a text whatever its length, so there is room to spare after the value. */
    static mb_control_value_t values[32];
    values[0] = (mb_control_value_t){{0}};
    if (count < MB_VALUE_SIZE && MPI_T_cvar_read(handle, values) == MPI_SUCCESS) {
        values[0].text[MB_VALUE_SIZE - 1] = '\0';
        mb_spell_value(values, type, count, choices, text);
        mb_print_setting("control", name, text);
    }
    MPI_T_cvar_handle_free(&handle);
}

/* libfabric's struct fi_param, which has not changed since 1.1. */
typedef struct {
    const char *name;
    int type;
    const char *help, *value;
} mb_fabric_parameter_t;

/* The start of libfabric's struct fi_fabric_attr, which has not changed since 1.0. */
typedef struct {
    const void *fabric;
    const char *name, *provider;
} mb_fabric_request_t;

static char mb_provider[MB_NAME_SIZE]; /* the last that was opened */

/*
 * libfabric cannot be asked which provider is in use. But an MPI names it in this call, and finds
 * the program's own definition before the library's.
 */
int fi_fabric(mb_fabric_request_t *request, void *fabric, void *context);
/* NOLINTNEXTLINE(misc-definitions-in-headers): one program includes this */
int fi_fabric(mb_fabric_request_t *request, void *fabric, void *context) {
    int (*open_fabric)(mb_fabric_request_t *, void *, void *);
    *(void **)&open_fabric = dlsym(dlopen("libfabric.so.1", RTLD_LAZY), "fi_fabric");
    int code = open_fabric(request, fabric, context);
    if (code == 0 && request->provider != NULL) {
        snprintf(mb_provider, sizeof mb_provider, "%s", request->provider);
    }
    return code;
}

static inline void mb_print_fabric(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    uint32_t (*ask_version)(void) = NULL;
    int (*list)(mb_fabric_parameter_t **, int *) = NULL, count = 0;
    if (library != NULL) {
        *(void **)&ask_version = dlsym(library, "fi_version");
        *(void **)&list = dlsym(library, "fi_getparams");
    }
    mb_fabric_parameter_t *parameters;
    if (ask_version == NULL || list == NULL || list(&parameters, &count) != 0) {
        return;
    }
    char version[MB_NAME_SIZE];
    snprintf(version, sizeof version, "%u.%u", ask_version() >> 16, ask_version() & UINT16_MAX);
    mb_print_setting("fact", "libfabric", version);
    if (mb_provider[0] != '\0') {
        mb_print_setting("fact", "libfabric provider", mb_provider);
    }
    for (int i = 0; i < count; i++) {
        const char *value = parameters[i].value;
        mb_print_setting("fabric", parameters[i].name, value == NULL ? "" : value);
    }
}

static inline int mb_print_library(struct dl_phdr_info *loaded, size_t size, void *fabric) {
    (void)size;
    if (strchr(loaded->dlpi_name, '/') != NULL) {
        mb_print_setting("library", loaded->dlpi_name, "");
    }
    if (strstr(loaded->dlpi_name, "/libfabric.so") != NULL) {
        *(const char **)fabric = loaded->dlpi_name;
    }
    return 0;
}

/* After MPI has started. The libraries come first, because MPI_T makes Open MPI load them all. */
static inline void mb_print_settings(int thread_level) {
    const char *fabric = NULL;
    dl_iterate_phdr(mb_print_library, (void *)&fabric);
    if (fabric != NULL) {
        mb_print_fabric(fabric);
    }
    int granted, count = 0;
    if (MPI_T_init_thread(thread_level, &granted) == MPI_SUCCESS) {
        MPI_T_cvar_get_num(&count);
        for (int index = 0; index < count; index++) {
            mb_print_control_variable(index);
        }
        MPI_T_finalize();
    }
    mb_print_setting("fact", "complete", "");
    fflush(stdout);
}

#endif
