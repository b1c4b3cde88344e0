#include "harness/environment/ucx_signs.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/environment/library.h"
#include "offload_requests.h"

enum { LINE_SIZE = 1024 };

static bool is_among(const char *value, const char *const *words,
                     int (*compare)(const char *, const char *)) {
    for (; *words != NULL; words++) {
        if (compare(value, *words) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_yes(const char *value) {
    return is_among(value, MB_OFFLOAD_YES_IN_ANY_CASE, strcasecmp) ||
           is_among(value, MB_OFFLOAD_YES_EXACTLY, strcmp);
}

static bool is_first_set_yes(const char *const *variables) {
    for (; *variables != NULL; variables++) {
        const char *value = getenv(*variables);
        if (value != NULL) {
            return is_yes(value);
        }
    }
    return false;
}

bool mb_ucx_is_offload_requested(void) {
    const char *const *transports[] = {MB_OFFLOAD_TRANSPORTS};
    for (size_t i = 0; i < sizeof transports / sizeof *transports; i++) {
        if (is_first_set_yes(transports[i])) {
            return true;
        }
    }
    return false;
}

/* UCX writes the process for %p and the host for %h. */
static void expand_log_name(const char *pattern, char *path, size_t size) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    path[0] = '\0';
    for (; *pattern != '\0'; pattern++) {
        size_t used = strlen(path);
        if (strncmp(pattern, "%p", 2) == 0) {
            snprintf(path + used, size - used, "%d", (int)getpid());
            pattern++;
        } else if (strncmp(pattern, "%h", 2) == 0) {
            snprintf(path + used, size - used, "%s", host);
            pattern++;
        } else {
            snprintf(path + used, size - used, "%c", *pattern);
        }
    }
}

static bool log_says(const char *phrase) {
    const char *pattern = getenv("UCX_LOG_FILE");
    char path[PATH_MAX];
    void (*flush_log)(void);
    *(void **)&flush_log = mb_library_find_ucx_symbol("ucs_log_flush");
    if (pattern == NULL || flush_log == NULL) {
        return false;
    }
    flush_log();
    expand_log_name(strncmp(pattern, "file:", 5) == 0 ? pattern + 5 : pattern, path, sizeof path);
    FILE *log = strncmp(path, "/dev/", 5) == 0 ? NULL : fopen(path, "r");
    if (log == NULL) {
        return false;
    }
    bool found = false;
    char line[LINE_SIZE];
    while (!found && fgets(line, sizeof line, log) != NULL) {
        found = strstr(line, phrase) != NULL;
    }
    fclose(log);
    return found;
}

/* From uct_rc_mlx5_init_rx_tm. A card that UCX drives through DEVX, its default, logs nothing. */
bool mb_ucx_log_shows_capable(void) {
    return log_says("Tag Matching enabled");
}

/* From ucp_tag_offload_iface_activate, when the first message comes through the card's matching. */
bool mb_ucx_log_shows_activated(void) {
    return log_says("Enable TM offload");
}

/* Of libucs, because the probe's libucp lies apart from the installation. */
static bool find_library_folder(char folder[PATH_MAX]) {
    Dl_info library;
    void *symbol = mb_library_find_ucx_symbol("ucs_log_flush");
    if (symbol == NULL || dladdr(symbol, &library) == 0 ||
        realpath(library.dli_fname, folder) == NULL) {
        return false;
    }
    *strrchr(folder, '/') = '\0';
    return true;
}

/* Libraries lie in PREFIX/lib, PREFIX/lib64 or PREFIX/lib/ARCHITECTURE. */
static void name_ucx_info(const char *folder, char *path, size_t size) {
    const char *last = strrchr(folder, '/');
    bool is_lib = last != NULL && strncmp(last, "/lib", 4) == 0;
    snprintf(path, size, "%s/%s/bin/ucx_info", folder, is_lib ? ".." : "../..");
}

/*
 * This makes an endpoint as if to another host, and prints its lanes. `ucx_info -d` would not do:
 * it opens each device without the callbacks that hardware matching needs, so it never shows any.
 */
static bool start_ucx_info(int ranks, int output, pid_t *child) {
    char folder[PATH_MAX], program[PATH_MAX + 32], endpoints[16], *library_path;
    const char *inherited = getenv("LD_LIBRARY_PATH");
    if (!find_library_folder(folder) || asprintf(&library_path, "LD_LIBRARY_PATH=%s:%s", folder,
                                                 inherited == NULL ? folder : inherited) < 0) {
        return false;
    }
    name_ucx_info(folder, program, sizeof program);
    snprintf(endpoints, sizeof endpoints, "%d", ranks);
    /* Without a log of its own it would overwrite this rank's. */
    const char *words[] = {"env",        "UCX_LOG_FILE=/dev/null",
                           library_path, "timeout",
                           "20",         program,
                           "-e",         "-u",
                           "t",          "-P",
                           "inter",      "-n",
                           endpoints,    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    bool started = posix_spawnp(child, words[0], &actions, NULL, (void *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    free(library_path);
    return started;
}

/* ucp_ep_config_lane_info_str writes a line for each lane, with the uses that UCX has for it. */
static mb_finding_t read_lanes(FILE *output) {
    bool has_lane = false, has_tag_lane = false;
    char line[LINE_SIZE];
    while (fgets(line, sizeof line, output) != NULL) {
        bool is_lane = strstr(line, " lane[") != NULL;
        has_lane |= is_lane;
        has_tag_lane |= is_lane && strstr(line, " tag_offload") != NULL;
    }
    return has_tag_lane ? MB_FINDING_YES : has_lane ? MB_FINDING_NO : MB_FINDING_UNKNOWN;
}

mb_finding_t mb_ucx_ask_whether_capable(int ranks) {
    FILE *output = tmpfile();
    if (output == NULL) {
        return MB_FINDING_UNKNOWN;
    }
    pid_t child;
    int status;
    bool answered = start_ucx_info(ranks, fileno(output), &child) &&
                    TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0 &&
                    fseek(output, 0, SEEK_SET) == 0;
    mb_finding_t finding = answered ? read_lanes(output) : MB_FINDING_UNKNOWN;
    fclose(output);
    return finding;
}
