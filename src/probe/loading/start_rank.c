/* Usage: start-rank VARIABLE=ENTRY... -- PROGRAM ARGUMENT...
 * Open MPI 4 starts each rank through this, as its "fork agent". It adds each entry to the front
 * of a list that lacks it, as on another host. A shell in its place would drop some variables. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_START = 127 };

static const char *read_variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL ? value : "";
}

static bool holds(const char *list, const char *entry) {
    size_t length = strlen(entry);
    for (const char *at = strstr(list, entry); at != NULL; at = strstr(at + 1, entry)) {
        if ((at == list || at[-1] == ':') && (at[length] == ':' || at[length] == '\0')) {
            return true;
        }
    }
    return false;
}

static bool prepend(const char *variable, const char *entry) {
    const char *list = read_variable(variable);
    if (holds(list, entry)) {
        return true;
    }
    char *longer;
    if (asprintf(&longer, "%s%s%s", entry, list[0] != '\0' ? ":" : "", list) < 0) {
        return false;
    }
    bool done = setenv(variable, longer, 1) == 0;
    free(longer);
    return done;
}

/* Returns only if no folder of the list holds the program. */
static void start_from(const char *folders, char **command) {
    while (*folders != '\0') {
        int length = (int)strcspn(folders, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", length, folders, command[0]);
        if (length > 0) {
            execv(path, command);
        }
        folders += length + (folders[length] == ':');
    }
}

int main(int argc, char **argv) {
    int at = 1;
    for (; at < argc && strchr(argv[at], '=') != NULL; at++) {
        char *equals = strchr(argv[at], '=');
        *equals = '\0';
        if (!prepend(argv[at], equals + 1)) {
            perror("matchbench: cannot set a variable");
            return EXIT_CANNOT_START;
        }
    }
    if (at + 1 >= argc || strcmp(argv[at], "--") != 0) {
        fprintf(stderr, "usage: start-rank VARIABLE=ENTRY... -- PROGRAM ARGUMENT...\n");
        return EXIT_CANNOT_START;
    }
    char **command = &argv[at + 1];
    if (strchr(command[0], '/') != NULL) {
        execv(command[0], command);
    } else {
        /* The order in which Open MPI itself searches. The first is mpirun's --path. */
        start_from(read_variable("OMPI_exec_path"), command);
        start_from(read_variable("PATH"), command);
        start_from(".", command);
    }
    fprintf(stderr, "matchbench: cannot start %s: %s\n", command[0], strerror(errno));
    return EXIT_CANNOT_START;
}
