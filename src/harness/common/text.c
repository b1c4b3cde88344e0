#include "harness/common/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *mb_json_text(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string == NULL ? strdup(text) : NULL;
    if (ascii != NULL) {
        for (char *byte = ascii; *byte != '\0'; byte++) {
            if ((unsigned char)*byte >= 0x80) {
                *byte = '?';
            }
        }
        string = json_string(ascii);
        free(ascii);
    }
    return string;
}

json_t *mb_json_number(double value) {
    bool is_whole = value == floor(value) && fabs(value) < 0x1p53;
    return is_whole ? json_integer((json_int_t)value) : json_real(value);
}

json_t *mb_json_word(const char *word) {
    char *end = NULL;
    long number = strtol(word, &end, 10);
    return end != word && *end == '\0' ? json_integer(number) : mb_json_text(word);
}

static json_t *choice_to_json(const mb_option_t *option, int choice) {
    return choice < 0 ? json_null() : mb_json_word(option->choices[choice]);
}

json_t *mb_json_option_value(const mb_option_t *option, const void *target) {
    const void *field = (const char *)target + option->offset;
    switch (option->type) {
    case MB_OPT_FLAG:
        return json_boolean(*(const bool *)field);
    case MB_OPT_REAL:
        return mb_json_number(*(const double *)field);
    case MB_OPT_CHOICE:
        return choice_to_json(option, *(const int *)field);
    case MB_OPT_SHAPE:
        return json_string(mb_format_shape(field).text);
    case MB_OPT_TEXT:
        return *(const char *const *)field == NULL ? json_null()
                                                   : mb_json_text(*(const char *const *)field);
    default:
        return json_integer((json_int_t)(*(const uint64_t *)field));
    }
}

const char *mb_json_get_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text == NULL ? "" : text;
}

mb_label_t mb_format_value(const json_t *value) {
    mb_label_t label = {"-"};
    if (json_is_integer(value)) {
        snprintf(label.text, sizeof label.text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        double number = json_real_value(value);
        snprintf(label.text, sizeof label.text, fabs(number) >= 9999 ? "%.0f" : "%.4g", number);
    } else if (json_is_boolean(value)) {
        snprintf(label.text, sizeof label.text, "%s", json_is_true(value) ? "yes" : "no");
    } else if (json_is_string(value)) {
        snprintf(label.text, sizeof label.text, "%s", json_string_value(value));
    }
    return label;
}

void mb_format_pairs(const json_t *object, char *text, size_t size) {
    const char *key;
    json_t *value;
    text[0] = '\0';
    json_object_foreach ((json_t *)object, key, value) {
        size_t used = strlen(text);
        if (!json_is_array(value) && !json_is_object(value)) {
            snprintf(text + used, size - used, "%s%s=%s", used == 0 ? "" : " ", key,
                     mb_format_value(value).text);
        }
    }
}
