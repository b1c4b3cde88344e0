/* Any command line, one word to a line, gives values within their limits or a reason. */
#include <string.h>

#include "fuzz.h"
#include "matchbench/benchmark.h"
#include "osu/flags.h"

enum { MOST_WORDS = 16 };

typedef struct {
    uint64_t count, size;
    double real;
    int choice;
    mb_shape_t shape, threads;
    const char *text, *location;
    bool flag, mode;
} config_t;

static const char *const choices[] = {"one", "two", "27", NULL};

#define FIELD(name) offsetof(config_t, name)

/* Every type, with and without lists, and the parsers of OSU's own syntax. */
static const mb_option_t options[] = {
    {"count", MB_OPT_COUNT, FIELD(count), "4", .param = "count", .min = 2, .max = 1000,
     .letter = 'c'},
    {"size", MB_OPT_SIZE, FIELD(size), "8", .param = "size"},
    {"message-size", MB_OPT_SIZE, .is_alias = true, .letter = 'm', .parse = mb_osu_parse_sizes},
    {"real", MB_OPT_REAL, FIELD(real), "1", .param = "real", .max = 100},
    {"choice", MB_OPT_CHOICE, FIELD(choice), "one", .param = "choice", .choices = choices},
    {"shape", MB_OPT_SHAPE, FIELD(shape), "2x2", .param = "shape"},
    {"threads", MB_OPT_SHAPE, FIELD(threads), "1:2", .param = "threads", .letter = 't',
     .parse = mb_osu_parse_threads},
    {"text", MB_OPT_TEXT, FIELD(text), "some"},
    {"location", MB_OPT_TEXT, FIELD(location), .positional = true, .parse = mb_osu_parse_location},
    {"flag", MB_OPT_FLAG, FIELD(flag), .param = "flag", .letter = 'f'},
    {"mode", MB_OPT_FLAG, FIELD(mode)},
    {0},
};

static void check_shape(const mb_shape_t *shape) {
    require(shape->dimensions == 2 || shape->dimensions == 3, "a shape has two or three sides");
    for (int i = 0; i < 3; i++) {
        require(shape->sides[i] >= 1 && shape->sides[i] <= MB_SHAPE_MAX_SIDE, "a side fits");
    }
}

static void check_case(const mb_option_set_t *set, uint64_t combination, bool peeked_mode) {
    config_t config = {0};
    mb_options_store(set, combination, &config);
    require(config.count >= 2 && config.count <= 1000, "a count keeps its limits");
    require(config.size <= INT64_MAX, "a size fits a JSON integer");
    require(config.real >= 0 && config.real <= 100, "a real keeps its limits");
    require(config.choice >= 0 && config.choice < 3, "a choice is one of those offered");
    require(config.text[0] != '\0', "a text is not empty");
    require(config.mode == peeked_mode, "peeking agrees with parsing");
    check_shape(&config.shape);
    check_shape(&config.threads);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Each word has its own allocation, so that the sanitizer sees a read past its end. */
    char *text = strndup((const char *)data, size), *rest = text;
    char *words[MOST_WORDS + 1] = {strdup("fuzz")};
    int count = 1;
    while (rest != NULL && count < MOST_WORDS) {
        words[count++] = strdup(strsep(&rest, "\n"));
    }

    mb_option_set_t set = {options};
    mb_error_t error = {""};
    bool mode;
    mb_status_t peeked = mb_options_peek(&set, 1, "mode", count, words, &mode, &error);
    error.message[0] = '\0';
    if (mb_options_parse(&set, 1, count, words, &error) == MB_OK) {
        require(peeked == MB_OK, "peeking accepts what parsing accepts");
        check_case(&set, 0, mode);
        check_case(&set, mb_options_count_cases(&set) - 1, mode);
    } else {
        require(error.message[0] != '\0', "a refusal has a reason");
    }
    mb_options_release(&set);
    for (int i = 0; i < count; i++) {
        free(words[i]);
    }
    free(text);
    return 0;
}
