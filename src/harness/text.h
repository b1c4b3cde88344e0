/* Between C strings and JSON. */
#ifndef MB_HARNESS_TEXT_H
#define MB_HARNESS_TEXT_H

#include <jansson.h>

#include "matchbench/options.h"

/* Like json_string, but text that is not UTF-8 keeps its place, with '?' for each high byte. */
json_t *mb_json_text(const char *text);

/* An integer where the value is whole. */
json_t *mb_json_number(double value);

/* An integer for a word such as "27", and else a string. */
json_t *mb_json_word(const char *word);

/* The value of an option, given the structure that it was stored in. */
json_t *mb_json_option_value(const mb_option_t *option, const void *target);

const char *mb_json_get_text(const json_t *object, const char *key);

/* A scalar, for people. Numbers keep at least four significant digits. */
mb_label_t mb_format_value(const json_t *value);

/* "stencil=27 threads=4x4x4 ...", from an object's scalars. */
void mb_format_pairs(const json_t *object, char *text, size_t size);

#endif
