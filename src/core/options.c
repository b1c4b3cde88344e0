/* The command line, and the grid of cases that it spans. */
#include "matchbench/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SETS = 4, MAX_KNOWN = MAX_SETS * MB_MAX_OPTIONS, FIRST_LONG_CODE = 256, MAX_NAME = 64 };

enum { POSITIONAL_CODE = 1 };

/* "-" leaves argv in order for the run record; ":" tells a missing value from a wrong name. */
#define GETOPT_MODE "-:"

typedef struct {
    const mb_option_t *option;
    mb_values_t *values;
    bool *given;
} slot_t;

typedef struct {
    slot_t slots[MAX_KNOWN];
    struct option long_options[MAX_KNOWN + 1];
    char letters[2 * MAX_KNOWN + 3];
    int count;
} parser_t;

static void add_set(parser_t *parser, mb_option_set_t *set) {
    for (int i = 0; set->table[i].name != NULL; i++) {
        const mb_option_t *option = &set->table[i];
        bool is_flag = option->type == MB_OPT_FLAG;
        int owner = option->is_alias ? i - 1 : i;
        parser->slots[parser->count] = (slot_t){option, &set->values[owner], &set->given[owner]};
        parser->long_options[parser->count] =
            (struct option){option->name, is_flag ? optional_argument : required_argument, NULL,
                            FIRST_LONG_CODE + parser->count};
        parser->count++;
        if (option->letter != '\0') {
            char *end = strchr(parser->letters, '\0');
            end[0] = option->letter;
            end[1] = is_flag ? '\0' : ':';
        }
    }
}

static size_t edit_distance(const char *a, size_t a_length, const char *b) {
    size_t row[MAX_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        row[i] = i;
    }
    for (; *b != '\0'; b++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= a_length; i++) {
            size_t replaced = diagonal + (a[i - 1] != *b);
            size_t moved = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = replaced < moved ? replaced : moved;
        }
    }
    return row[a_length];
}

static mb_status_t refuse_unknown(const parser_t *parser, const char *word, mb_error_t *error) {
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=");
    const char *nearest = NULL;
    size_t least = length / 2 + 1;
    for (int i = 0; i < parser->count && length <= MAX_NAME; i++) {
        size_t distance = edit_distance(name, length, parser->slots[i].option->name);
        if (distance < least) {
            least = distance;
            nearest = parser->slots[i].option->name;
        }
    }
    if (nearest == NULL) {
        return MB_FAIL(error, MB_BAD_INPUT, "unknown option '%.80s'; --help lists them", word);
    }
    return MB_FAIL(error, MB_BAD_INPUT, "unknown option '%.80s'; did you mean --%s?", word,
                   nearest);
}

static const slot_t *find_slot(const parser_t *parser, int code, const char *word) {
    if (code >= FIRST_LONG_CODE) {
        /* No abbreviations: one that works today would break when an option is added. */
        int at = code - FIRST_LONG_CODE;
        bool is_whole =
            at < parser->count && strcspn(word + 2, "=") == strlen(parser->long_options[at].name);
        return is_whole ? &parser->slots[at] : NULL;
    }
    for (int i = 0; i < parser->count; i++) {
        const mb_option_t *option = parser->slots[i].option;
        if (code == POSITIONAL_CODE ? option->positional : option->letter == code) {
            return &parser->slots[i];
        }
    }
    return NULL;
}

static mb_status_t assign(const slot_t *slot, const char *text, mb_error_t *error) {
    const mb_option_t *option = slot->option;
    slot->values->count = 0;
    mb_status_t status = mb_option_parse_values(option, text, slot->values, error);
    if (status != MB_OK && option->letter != '\0') {
        mb_error_set(error, "-%c, --%s: %s", option->letter, option->name, error->message);
    } else if (status != MB_OK) {
        mb_error_set(error, "--%s: %s", option->name, error->message);
    }
    return status;
}

static void start_reading(void) {
    opterr = 0;
    optind = 0; /* also resets the C library's own state */
}

/* Gives getopt_long's code for the next option, and the word in which that option began. */
static int read_next(const parser_t *parser, int argc, char **argv, const char **word) {
    int next = optind == 0 ? 1 : optind;
    *word = next < argc ? argv[next] : "";
    return getopt_long(argc, argv, parser->letters, parser->long_options, NULL);
}

static mb_status_t read_arguments(const parser_t *parser, int argc, char **argv,
                                  mb_error_t *error) {
    const char *word;
    int code;
    start_reading();
    while ((code = read_next(parser, argc, argv, &word)) != -1) {
        if (code == ':') {
            return MB_FAIL(error, MB_BAD_INPUT, "%.80s needs a value", word);
        }
        const slot_t *slot = find_slot(parser, code, word);
        if (slot == NULL && code == POSITIONAL_CODE) {
            return MB_FAIL(error, MB_BAD_INPUT, "unexpected argument '%.80s'", word);
        }
        if (slot == NULL) {
            return refuse_unknown(parser, word, error);
        }
        *slot->given = true;
        MB_TRY(assign(slot, optarg == NULL ? "on" : optarg, error));
    }
    if (optind < argc) {
        return MB_FAIL(error, MB_BAD_INPUT, "unexpected argument '%.80s'", argv[optind]);
    }
    return MB_OK;
}

mb_status_t mb_options_parse(mb_option_set_t *sets, size_t set_count, int argc, char **argv,
                             mb_error_t *error) {
    parser_t parser = {.letters = GETOPT_MODE};
    for (size_t i = 0; i < set_count && i < MAX_SETS; i++) {
        add_set(&parser, &sets[i]);
    }
    MB_TRY(read_arguments(&parser, argc, argv, error));
    for (int i = 0; i < parser.count; i++) {
        const slot_t *slot = &parser.slots[i];
        if (!*slot->given && slot->option->fallback != NULL) {
            MB_TRY(assign(slot, slot->option->fallback, error));
        }
    }
    return MB_OK;
}

mb_status_t mb_options_peek(const mb_option_set_t *sets, size_t set_count, const char *name,
                            int argc, char **argv, bool *is_on, mb_error_t *error) {
    mb_option_set_t scratch[MAX_SETS] = {{0}};
    parser_t parser = {.letters = GETOPT_MODE};
    for (size_t i = 0; i < set_count && i < MAX_SETS; i++) {
        scratch[i].table = sets[i].table;
        add_set(&parser, &scratch[i]);
    }
    *is_on = false;
    mb_status_t status = MB_OK;
    const char *word;
    int code;
    start_reading();
    while (status == MB_OK && (code = read_next(&parser, argc, argv, &word)) != -1) {
        const slot_t *slot = find_slot(&parser, code, word);
        if (slot != NULL && strcmp(slot->option->name, name) == 0) {
            status = assign(slot, optarg == NULL ? "on" : optarg, error);
            *is_on = status == MB_OK && slot->values->count > 0 &&
                     (slot->option->type != MB_OPT_FLAG || slot->values->items[0].flag);
        }
    }
    for (size_t i = 0; i < MAX_SETS; i++) {
        mb_options_release(&scratch[i]);
    }
    return status;
}

void mb_options_release(mb_option_set_t *set) {
    for (int i = 0; i < MB_MAX_OPTIONS; i++) {
        free(set->values[i].items);
        set->values[i] = (mb_values_t){NULL, 0};
    }
}

uint64_t mb_options_count_cases(const mb_option_set_t *set) {
    uint64_t cases = 1;
    for (int i = 0; i < MB_MAX_OPTIONS; i++) {
        if (set->values[i].count > 1) {
            cases = mb_saturating_multiply(cases, set->values[i].count);
        }
    }
    return cases;
}

void mb_options_store(const mb_option_set_t *set, uint64_t combination, void *target) {
    static const size_t sizes[] = {
        [MB_OPT_FLAG] = sizeof(bool),         [MB_OPT_COUNT] = sizeof(uint64_t),
        [MB_OPT_SIZE] = sizeof(uint64_t),     [MB_OPT_REAL] = sizeof(double),
        [MB_OPT_CHOICE] = sizeof(int),        [MB_OPT_SHAPE] = sizeof(mb_shape_t),
        [MB_OPT_TEXT] = sizeof(const char *),
    };
    int count = 0;
    while (set->table[count].name != NULL) {
        count++;
    }
    for (int i = count - 1; i >= 0; i--) {
        const mb_option_t *option = &set->table[i];
        const mb_values_t *values = &set->values[i];
        char *field = (char *)target + option->offset;
        if (option->is_alias) {
            continue;
        }
        if (values->count > 0) {
            memcpy(field, &values->items[combination % values->count], sizes[option->type]);
            combination /= values->count;
        } else if (option->type == MB_OPT_CHOICE) {
            memcpy(field, &(int){-1}, sizeof(int));
        } else {
            memset(field, 0, sizes[option->type]);
        }
    }
}
