/* Which variables tune an MPI job, as data/tuning-variables.txt lists them. */
#ifndef MB_CORE_TUNING_H
#define MB_CORE_TUNING_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "tuning_variables.h"

static inline bool mb_starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes != NULL; prefixes++) {
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0) {
            return true;
        }
    }
    return false;
}

/* `entry` is NAME=VALUE, here and below. */
static inline bool mb_is_secret(const char *entry) {
    static const char *const endings[] = {MB_SECRET_ENDINGS NULL};
    size_t name_length = strcspn(entry, "=");
    for (const char *const *ending = endings; *ending != NULL; ending++) {
        size_t length = strlen(*ending);
        if (length <= name_length &&
            strncasecmp(entry + name_length - length, *ending, length) == 0) {
            return true;
        }
    }
    return false;
}

static inline bool mb_is_tuning_variable(const char *entry) {
    static const char *const wanted[] = {MB_TUNING_PREFIXES NULL};
    static const char *const bookkeeping[] = {MB_TUNING_EXCEPTIONS NULL};
    return mb_starts_with_any(entry, wanted) && !mb_starts_with_any(entry, bookkeeping) &&
           !mb_is_secret(entry);
}

#endif
