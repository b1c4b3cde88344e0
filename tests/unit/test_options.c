#include "testing.h"

#include <string.h>

#include "matchbench/options.h"
#include "matchbench/statistics.h"

typedef struct {
    uint64_t size;
    mb_shape_t shape;
    int colour;
    bool fast;
    double seconds;
} config_t;

static const char *const colours[] = {"red", "green", NULL};

static const mb_option_t table[] = {
    {"size", MB_OPT_SIZE, offsetof(config_t, size), "8", .param = "size", .letter = 's'},
    {"shape", MB_OPT_SHAPE, offsetof(config_t, shape), "2x2", .param = "shape"},
    {"colour", MB_OPT_CHOICE, offsetof(config_t, colour), .choices = colours, .param = "colour"},
    {"fast", MB_OPT_FLAG, offsetof(config_t, fast), .param = "fast"},
    {"seconds", MB_OPT_REAL, offsetof(config_t, seconds), "1.5", .max = 100},
    {0},
};

static mb_error_t error;

static mb_status_t parse(mb_option_set_t *set, const char *first, const char *second) {
    char *argv[] = {"program", (char *)first, (char *)second, NULL};
    *set = (mb_option_set_t){.table = table};
    return mb_options_parse(set, 1, second == NULL ? 2 : 3, argv, &error);
}

static config_t parse_case(const char *first, const char *second, uint64_t cases, uint64_t index) {
    mb_option_set_t set;
    config_t config;
    assert_int_equal(parse(&set, first, second), MB_OK);
    assert_int_equal(mb_options_count_cases(&set), cases);
    mb_options_store(&set, index, &config);
    mb_options_release(&set);
    return config;
}

TEST(sizes_take_every_spelling) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"0", 0},         {"8", 8},         {"8B", 8},       {"16K", 16384},
                 {"16KiB", 16384}, {"16kib", 16384}, {"1m", 1 << 20}, {"2G", 1ULL << 31}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(parse_case("-s", sizes[i].text, 1, 0).size, sizes[i].bytes);
    }
}

TEST(commas_part_sides_unless_there_is_an_x) {
    assert_int_equal(parse_case("--shape", "4,5,6", 1, 0).shape.sides[2], 6);
    assert_int_equal(parse_case("--shape", "4X5X6", 1, 0).shape.dimensions, 3);
    config_t second = parse_case("--shape", "2x2x2,4x5", 2, 1);
    assert_string_equal(mb_format_shape(&second.shape).text, "4x5");
}

TEST(lists_and_ranges_span_a_grid) {
    assert_int_equal(parse_case("--size", "1:1K", 11, 10).size, 1024);
    assert_int_equal(parse_case("--size", "0:4,100,4", 5, 4).size, 100);
    config_t config = parse_case("--size=1,2,3", "--fast=off,on", 6, 3);
    assert_int_equal(config.size, 2);
    assert_true(config.fast);
}

TEST(defaults_fill_what_was_not_given) {
    config_t config = parse_case("--fast", NULL, 1, 0);
    assert_true(config.fast && config.size == 8 && config.seconds == 1.5 && config.colour == -1);
    assert_int_equal(parse_case("--colour", "GREEN", 1, 0).colour, 1);
}

TEST(refusals_name_the_cause) {
    static const char *const refusals[][3] = {
        {"--size", "-1", "negative"},
        {"--size", "99999999999999999999", "too large"},
        {"--size", "9999999999T", "too large"},
        {"--size", "16KB", "K is 1024"},
        {"--size", "1.5", "whole number"},
        {"--size", "1,,2", "whole number"},
        {"--size", "8:4", "minimum"},
        {"--size", NULL, "needs a value"},
        {"--shape", "4x0", "zero"},
        {"--shape", "4x-1", "negative"},
        {"--shape", "4", "two or three"},
        {"--shape", "1x2x3x4", "two or three"},
        {"--shape", "4x4x", "two or three"},
        {"--shape", "4294967297x1", "too large"},
        {"--colour", "blue", "red, green"},
        {"--seconds", "nan", "not a number"},
        {"--seconds", "101", "from 0 to 100"},
        {"--siez", "1", "did you mean --size"},
        {"--sec", "1", "unknown option"},
        {"-q", NULL, "unknown option '-q'"},
        {"stray", NULL, "unexpected argument"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        mb_option_set_t set;
        assert_int_equal(parse(&set, refusals[i][0], refusals[i][1]), MB_BAD_INPUT);
        if (strstr(error.message, refusals[i][2]) == NULL) {
            fail_msg("'%s' lacks '%s'", error.message, refusals[i][2]);
        }
        mb_options_release(&set);
    }
}

TEST(random_text_is_accepted_or_refused_with_a_message) {
    static const char alphabet[] = "0123456789019,,::xXKMiB-.e \xff";
    mb_random_t random = mb_random_start(1, 0);
    for (int round = 0; round < 20000; round++) {
        char text[16] = "";
        for (uint32_t i = mb_random_below(&random, sizeof text); i-- > 0;) {
            text[i] = alphabet[mb_random_below(&random, sizeof alphabet - 1)];
        }
        mb_values_t values = {NULL, 0};
        error.message[0] = '\0';
        mb_status_t status = mb_option_parse_values(&table[round % 5], text, &values, &error);
        assert_true(status == MB_OK ? values.count > 0 : error.message[0] != '\0');
        mb_option_set_t set = {.table = table, .values = {values}};
        mb_options_release(&set);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_every_spelling),
        cmocka_unit_test(commas_part_sides_unless_there_is_an_x),
        cmocka_unit_test(lists_and_ranges_span_a_grid),
        cmocka_unit_test(defaults_fill_what_was_not_given),
        cmocka_unit_test(refusals_name_the_cause),
        cmocka_unit_test(random_text_is_accepted_or_refused_with_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
