#include "osu/flags.h"

#include <string.h>

#include "matchbench/benchmark.h"

enum { LARGEST_DEFAULT_SIZE = 4 << 20 };

/* "SECOND" or "FIRST:SECOND". A part that is left out keeps the value that it came with. */
static mb_status_t parse_pair(const char *text, uint64_t *first, uint64_t *second,
                              mb_error_t *error) {
    const char *colon = strchr(text, ':');
    if (colon == NULL) {
        return mb_parse_size(text, second, error);
    }
    char head[64];
    snprintf(head, sizeof head, "%.*s", (int)(colon - text), text);
    if (head[0] != '\0') {
        MB_TRY(mb_parse_size(head, first, error));
    }
    return colon[1] == '\0' ? MB_OK : mb_parse_size(colon + 1, second, error);
}

mb_status_t mb_osu_parse_sizes(const mb_option_t *option, const char *text, mb_values_t *values,
                               mb_error_t *error) {
    uint64_t least = 1, most = LARGEST_DEFAULT_SIZE;
    MB_TRY(parse_pair(text, &least, &most, error));
    return mb_values_add_range(option, most == 0 && strchr(text, ':') == NULL ? 0 : least, most,
                               values, error);
}

mb_status_t mb_osu_choose_counts(mb_osu_counts_t defaults, uint64_t iterations, const char *skip,
                                 mb_osu_counts_t *counts, mb_error_t *error) {
    *counts = (mb_osu_counts_t){iterations == 0 ? defaults.timed : iterations, defaults.skipped};
    if (skip != NULL && mb_parse_size(skip, &counts->skipped, error) != MB_OK) {
        return MB_FAIL(error, MB_BAD_INPUT, "-x, --skip: %s", error->message);
    }
    if (counts->skipped > MB_OSU_MAX_ITERATIONS) {
        return MB_FAIL(error, MB_BAD_INPUT, "-x, --skip: the limit is %d", MB_OSU_MAX_ITERATIONS);
    }
    return MB_OK;
}

mb_status_t mb_osu_parse_threads(const mb_option_t *option, const char *text, mb_values_t *values,
                                 mb_error_t *error) {
    for (const char *item = text;; item++) {
        char pair[64];
        uint64_t senders = 1, receivers = 0;
        snprintf(pair, sizeof pair, "%.*s", (int)strcspn(item, ","), item);
        MB_TRY(parse_pair(pair, &senders, &receivers, error));
        if (senders < 1 || receivers < 1 || senders > MB_MAX_THREADS ||
            receivers > MB_MAX_THREADS) {
            return MB_FAIL(error, MB_BAD_INPUT,
                           "'%s' is not RECEIVERS or SENDERS:RECEIVERS, each from 1 to %d", pair,
                           MB_MAX_THREADS);
        }
        mb_value_t value = {.shape = {2, {(uint32_t)senders, (uint32_t)receivers, 1}}};
        MB_TRY(mb_values_add(option, value, values, error));
        item += strcspn(item, ",");
        if (*item == '\0') {
            return MB_OK;
        }
    }
}

mb_status_t mb_osu_parse_location(const mb_option_t *option, const char *text, mb_values_t *values,
                                  mb_error_t *error) {
    if (strcmp(text, "H") == 0) {
        return mb_values_add(option, (mb_value_t){.text = text}, values, error);
    }
    if (strcmp(text, "D") == 0 || strcmp(text, "M") == 0 || strcmp(text, "MD") == 0 ||
        strcmp(text, "MH") == 0) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "'%s' asks for device buffers, which are not supported", text);
    }
    return MB_FAIL(error, MB_BAD_INPUT, "unexpected argument '%.80s'", text);
}

mb_status_t mb_osu_refuse(const mb_option_t *option, const char *text, mb_values_t *values,
                          mb_error_t *error) {
    (void)text;
    (void)values;
    return MB_FAIL(error, MB_UNSUPPORTED, "%s",
                   option->letter == 'd' ? "device buffers are not supported"
                                         : "this OSU flag is not supported");
}
