/* The values of one option: lists, ranges and limits. */
#include "matchbench/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool are_equal(mb_option_type_t type, const mb_value_t *a, const mb_value_t *b) {
    switch (type) {
    case MB_OPT_FLAG:
        return a->flag == b->flag;
    case MB_OPT_REAL:
        return a->real == b->real;
    case MB_OPT_CHOICE:
        return a->choice == b->choice;
    case MB_OPT_SHAPE:
        return memcmp(&a->shape, &b->shape, sizeof a->shape) == 0;
    case MB_OPT_TEXT:
        return strcmp(a->text, b->text) == 0;
    default:
        return a->number == b->number;
    }
}

static mb_status_t check_limits(const mb_option_t *option, mb_value_t value, mb_error_t *error) {
    uint64_t max = mb_option_max(option);
    if (option->type == MB_OPT_REAL &&
        (value.real < (double)option->min || value.real > (double)max)) {
        return MB_FAIL(error, MB_BAD_INPUT, "%g is not from %" PRIu64 " to %" PRIu64, value.real,
                       option->min, max);
    }
    if ((option->type == MB_OPT_COUNT || option->type == MB_OPT_SIZE) &&
        (value.number < option->min || value.number > max)) {
        return MB_FAIL(error, MB_BAD_INPUT, "%" PRIu64 " is not from %" PRIu64 " to %" PRIu64,
                       value.number, option->min, max);
    }
    return MB_OK;
}

mb_status_t mb_values_add(const mb_option_t *option, mb_value_t value, mb_values_t *values,
                          mb_error_t *error) {
    MB_TRY(check_limits(option, value, error));
    for (size_t i = 0; i < values->count; i++) {
        if (are_equal(option->type, &values->items[i], &value)) {
            return MB_OK;
        }
    }
    if (values->count == MB_MAX_VALUES) {
        return MB_FAIL(error, MB_BAD_INPUT, "a list holds at most %d values", MB_MAX_VALUES);
    }
    mb_value_t *items = realloc(values->items, (values->count + 1) * sizeof *items);
    if (items == NULL) {
        return MB_FAIL(error, MB_FAILED, "out of memory");
    }
    items[values->count++] = value;
    values->items = items;
    return MB_OK;
}

mb_status_t mb_values_add_range(const mb_option_t *option, uint64_t first, uint64_t last,
                                mb_values_t *values, mb_error_t *error) {
    if (first > last) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "the range's minimum, %" PRIu64 ", passes its maximum, %" PRIu64, first,
                       last);
    }
    for (uint64_t number = first; number <= last; number = number == 0 ? 1 : 2 * number) {
        mb_value_t value = option->type == MB_OPT_REAL ? (mb_value_t){.real = (double)number}
                                                       : (mb_value_t){.number = number};
        MB_TRY(mb_values_add(option, value, values, error));
    }
    return MB_OK;
}

static mb_status_t parse_choice(const char *const *choices, const char *text, int *choice,
                                mb_error_t *error) {
    char known[512] = "";
    for (*choice = 0; choices[*choice] != NULL; ++*choice) {
        if (strcasecmp(choices[*choice], text) == 0) {
            return MB_OK;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used == 0 ? "" : ", ",
                 choices[*choice]);
    }
    return MB_FAIL(error, MB_BAD_INPUT, "'%.80s' is not one of %s", text, known);
}

static mb_status_t parse_one(const mb_option_t *option, const char *text, mb_value_t *value,
                             mb_error_t *error) {
    static const char *const switches[] = {"off", "on", "false", "true", "no",
                                           "yes", "0",  "1",     NULL};
    int position;
    switch (option->type) {
    case MB_OPT_FLAG:
        MB_TRY(parse_choice(switches, text, &position, error));
        value->flag = position % 2 == 1;
        return MB_OK;
    case MB_OPT_REAL:
        return mb_parse_real(text, &value->real, error);
    case MB_OPT_CHOICE:
        return parse_choice(option->choices, text, &value->choice, error);
    case MB_OPT_SHAPE:
        return mb_parse_shape(text, &value->shape, error);
    case MB_OPT_TEXT:
        value->text = text;
        return text[0] == '\0' ? MB_FAIL(error, MB_BAD_INPUT, "the value is empty") : MB_OK;
    default:
        return mb_parse_size(text, &value->number, error);
    }
}

static mb_status_t add_one(const mb_option_t *option, const char *text, mb_values_t *values,
                           mb_error_t *error) {
    mb_value_t value = {0};
    MB_TRY(parse_one(option, text, &value, error));
    return mb_values_add(option, value, values, error);
}

static mb_status_t add_list_item(const mb_option_t *option, char *item, mb_values_t *values,
                                 mb_error_t *error) {
    bool is_number =
        option->type == MB_OPT_COUNT || option->type == MB_OPT_SIZE || option->type == MB_OPT_REAL;
    char *colon = is_number ? strchr(item, ':') : NULL;
    if (colon == NULL) {
        return add_one(option, item, values, error);
    }
    *colon = '\0';
    uint64_t first, last;
    MB_TRY(mb_parse_size(item, &first, error));
    MB_TRY(mb_parse_size(colon + 1, &last, error));
    return mb_values_add_range(option, first, last, values, error);
}

/* "4,4,4" is one shape and "4x4,8x8" is two. */
static bool takes_list(const mb_option_t *option, const char *text) {
    return option->param != NULL && option->type != MB_OPT_TEXT &&
           (option->type != MB_OPT_SHAPE || strpbrk(text, "xX") != NULL);
}

mb_status_t mb_option_parse_values(const mb_option_t *option, const char *text, mb_values_t *values,
                                   mb_error_t *error) {
    if (option->parse != NULL) {
        return option->parse(option, text, values, error);
    }
    if (!takes_list(option, text)) {
        return add_one(option, text, values, error);
    }
    for (const char *cursor = text;; cursor++) {
        char item[128];
        size_t length = strcspn(cursor, ",");
        if (length >= sizeof item) {
            return MB_FAIL(error, MB_BAD_INPUT, "'%.40s...' is too long", cursor);
        }
        memcpy(item, cursor, length);
        item[length] = '\0';
        MB_TRY(add_list_item(option, item, values, error));
        cursor += length;
        if (*cursor == '\0') {
            return MB_OK;
        }
    }
}
