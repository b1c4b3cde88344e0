#include "matchbench/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the text after the digits. The value saturates. */
static const char *read_digits(const char *text, uint64_t *value) {
    *value = 0;
    for (; isdigit((unsigned char)*text); text++) {
        *value = mb_saturating_add(mb_saturating_multiply(*value, 10), (uint64_t)(*text - '0'));
    }
    return text;
}

mb_status_t mb_parse_size(const char *text, uint64_t *value, mb_error_t *error) {
    static const char prefixes[] = "KMGT";
    if (text[0] == '-') {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is negative", text);
    }
    const char *unit = read_digits(text, value);
    if (unit == text) {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is not a whole number", text);
    }
    const char *prefix = *unit == '\0' ? NULL : strchr(prefixes, toupper((unsigned char)*unit));
    if (prefix != NULL && (unit[1] == '\0' || strcasecmp(unit + 1, "iB") == 0)) {
        *value = mb_saturating_multiply(*value, (uint64_t)1024 << (10 * (prefix - prefixes)));
    } else if (*unit != '\0' && strcasecmp(unit, "B") != 0) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "'%.80s' is not a whole number such as 8, 16K, 16KiB or 1M (K is 1024)",
                       text);
    }
    if (*value > INT64_MAX) {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is too large", text);
    }
    return MB_OK;
}

mb_status_t mb_parse_real(const char *text, double *value, mb_error_t *error) {
    if (text[0] == '-') {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is negative", text);
    }
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || *end != '\0' || text[strspn(text, "0123456789.eE+-")] != '\0') {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is not a number", text);
    }
    if (!isfinite(*value)) {
        return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is too large", text);
    }
    return MB_OK;
}

mb_status_t mb_parse_shape(const char *text, mb_shape_t *shape, mb_error_t *error) {
    *shape = (mb_shape_t){0, {1, 1, 1}};
    const char *cursor = text;
    while (shape->dimensions < 3) {
        uint64_t side;
        const char *end = read_digits(cursor, &side);
        if (*cursor == '-') {
            return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' has a negative side", text);
        }
        if (end == cursor) {
            break;
        }
        if (side == 0 || side > MB_SHAPE_MAX_SIDE) {
            return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' has a side %s; sides are from 1 to %u",
                           text, side == 0 ? "of zero" : "that is too large", MB_SHAPE_MAX_SIDE);
        }
        shape->sides[shape->dimensions++] = (uint32_t)side;
        if (*end == '\0' && shape->dimensions >= 2) {
            return MB_OK;
        }
        if (*end == '\0' || strchr("xX,", *end) == NULL) {
            break;
        }
        cursor = end + 1;
    }
    return MB_FAIL(error, MB_BAD_INPUT,
                   "'%.80s' is not a shape of two or three sides, such as 4x4 or 4x4x4", text);
}

mb_label_t mb_format_shape(const mb_shape_t *shape) {
    mb_label_t label;
    int used = snprintf(label.text, sizeof label.text, "%" PRIu32 "x%" PRIu32, shape->sides[0],
                        shape->sides[1]);
    if (shape->dimensions == 3) {
        snprintf(label.text + used, sizeof label.text - (size_t)used, "x%" PRIu32, shape->sides[2]);
    }
    return label;
}

mb_label_t mb_format_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024; unit++) {
        amount /= 1024;
    }
    mb_label_t label;
    snprintf(label.text, sizeof label.text, "%s%.4g %s", bytes == UINT64_MAX ? "over " : "", amount,
             units[unit]);
    return label;
}
