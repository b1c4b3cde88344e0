#include "matchbench/status.h"

#include <stdarg.h>
#include <stdio.h>

void mb_error_set(mb_error_t *error, const char *format, ...) {
    /* A copy, because an argument may be the error's earlier message. */
    mb_error_t next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *error = next;
}

const char *mb_status_name(mb_status_t status) {
    switch (status) {
    case MB_OK:
        return "ok";
    case MB_UNSUPPORTED:
        return "unsupported";
    case MB_TIMEOUT:
        return "timeout";
    default:
        return "failed";
    }
}
