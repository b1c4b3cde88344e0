/*
 * Between C strings and the JSON of params, facts and records. A json_t that is returned is a new
 * reference, and one that is passed is only borrowed.
 */
#ifndef MATCHBENCH_JSON_TEXT_H
#define MATCHBENCH_JSON_TEXT_H

#include <jansson.h>

#include "matchbench/values.h"

/* Like json_string, but text that is not UTF-8 keeps its place, with '?' for each high byte. */
json_t *mb_json_text(const char *text);

/* An integer where the value is whole. */
json_t *mb_json_number(double value);

/* Lives as long as the object. Empty where the key is missing or holds no string. */
const char *mb_json_get_text(const json_t *object, const char *key);

/* A scalar, for people. Numbers keep at least four significant digits. */
mb_label_t mb_format_value(const json_t *value);

/* "stencil=27 threads=4x4x4 ...", from an object's scalars, cut to fit. */
void mb_format_pairs(const json_t *object, char *text, size_t size);

#endif
