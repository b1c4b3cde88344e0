/* Option values as JSON, beside the public calls of json_text.h. */
#ifndef MB_HARNESS_TEXT_H
#define MB_HARNESS_TEXT_H

#include "matchbench/json_text.h"
#include "matchbench/options.h"

/* An integer for a word such as "27", and else a string. */
json_t *mb_json_word(const char *word);

/* The value of an option, given the structure that it was stored in. */
json_t *mb_json_option_value(const mb_option_t *option, const void *target);

#endif
