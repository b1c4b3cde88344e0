/*
 * Options as data. One table gives the parser, --help, --describe and the grid of cases.
 *
 * mb_options_parse uses getopt_long, so only one thread may call it. A parsed set borrows its
 * table and argv, and owns its values until mb_options_release.
 */
#ifndef MATCHBENCH_OPTIONS_H
#define MATCHBENCH_OPTIONS_H

#include "matchbench/values.h"

#define MB_MAX_OPTIONS 64
#define MB_MAX_VALUES 1024
#define MB_MAX_CASES 100000

typedef enum {
    MB_OPT_FLAG,   /* bool */
    MB_OPT_COUNT,  /* uint64_t */
    MB_OPT_SIZE,   /* uint64_t, in bytes */
    MB_OPT_REAL,   /* double */
    MB_OPT_CHOICE, /* int: a position in `choices`, or -1 where there is no value */
    MB_OPT_SHAPE,  /* mb_shape_t */
    MB_OPT_TEXT,   /* const char * */
} mb_option_type_t;

typedef union {
    bool flag;
    uint64_t number;
    double real;
    int choice;
    mb_shape_t shape;
    const char *text;
} mb_value_t;

typedef struct {
    mb_value_t *items;
    size_t count;
} mb_values_t;

/* How comparisons and reports treat one param. All zero is an ordinary part of the workload. */
typedef struct {
    /* What a comparison is about: cases that differ only in treatments are the same point. */
    bool treatment;
    const char *title; /* for figures; NULL for the param's own name */
    /*
     * The value, as it would be typed, at which labels and keys leave the param out. Give one to a
     * param that you add later, and older results still match. A flag that is off is always plain.
     * It must stay what those results did, even where the default changes.
     */
    const char *plain;
    bool axis;          /* figures are drawn with it on the x axis */
    bool alongside;     /* curves that differ in it belong in one figure */
    bool in_curve_name; /* mb_case_name_curve already says it, so labels need not */
    /* Curves that differ in it never share a figure with this param on its x axis; "*" for any. */
    const char *apart_on;
    const char *order_by; /* the fact that orders an axis whose values are not numbers */
} mb_param_traits_t;

typedef struct mb_option mb_option_t;

struct mb_option {
    const char *name; /* NULL ends a table */
    mb_option_type_t type;
    size_t offset;
    const char *fallback; /* the default, as it would be typed; without one the field is zero */
    const char *help;
    const char *const *choices; /* ended by NULL */
    uint64_t min, max;          /* of numbers; a max of 0 means INT64_MAX */
    /* Identifies a case under this key of `params`, and so takes a list of values. */
    const char *param;
    char letter;
    bool positional; /* also takes the arguments that belong to no option */
    /* Another spelling of the option just before it in the table, whose field and values it sets.
     */
    bool is_alias;
    /* Replaces the type's own syntax. Calls mb_values_add for each value. */
    mb_status_t (*parse)(const mb_option_t *option, const char *text, mb_values_t *values,
                         mb_error_t *error);
    mb_param_traits_t traits; /* of its param */
    bool is_control;          /* steers the program, as --help does, so a study may not set it */
};

/* The options of one table, with what the command line gave for each. */
typedef struct {
    const mb_option_t *table;
    mb_values_t values[MB_MAX_OPTIONS];
    bool given[MB_MAX_OPTIONS];
} mb_option_set_t;

/* The sets start zeroed but for their tables. Release them whatever this returns. */
mb_status_t mb_options_parse(mb_option_set_t *sets, size_t set_count, int argc, char **argv,
                             mb_error_t *error);
void mb_options_release(mb_option_set_t *set);

/*
 * Whether the command line switches on the flag `name`, or gives that option any value. It splits
 * the words as mb_options_parse does, but judges only that option, and leaves the sets alone.
 */
mb_status_t mb_options_peek(const mb_option_set_t *sets, size_t set_count, const char *name,
                            int argc, char **argv, bool *is_on, mb_error_t *error);

/* The number of combinations of the set's values. Saturates. */
uint64_t mb_options_count_cases(const mb_option_set_t *set);

/* Stores one combination in `target`. The table's last option varies fastest. */
void mb_options_store(const mb_option_set_t *set, uint64_t combination, void *target);

/* Parses what was typed for one option, lists and ranges included, and adds it to `values`. */
mb_status_t mb_option_parse_values(const mb_option_t *option, const char *text, mb_values_t *values,
                                   mb_error_t *error);

/* Checks the option's limits. Skips a value that is already there. */
mb_status_t mb_values_add(const mb_option_t *option, mb_value_t value, mb_values_t *values,
                          mb_error_t *error);

/* Adds first, twice that and so on, up to last. After 0 comes 1. */
mb_status_t mb_values_add_range(const mb_option_t *option, uint64_t first, uint64_t last,
                                mb_values_t *values, mb_error_t *error);

static inline uint64_t mb_option_max(const mb_option_t *option) {
    return option->max == 0 ? INT64_MAX : option->max;
}

#endif
