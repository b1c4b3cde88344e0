/* The fingerprint's verdicts, on made-up timings. */
#include "fingerprint/verdict.h"
#include "matchbench/statistics.h"
#include "testing.h"

static mb_curve_t make_curve(double message_ns, double entry_ns) {
    mb_curve_t curve = {.empty = {message_ns, true}};
    for (int step = 0; step < MB_DEPTHS; step++) {
        curve.behind[step] = (mb_timing_t){message_ns + entry_ns * mb_depth_at(step), true};
    }
    return curve;
}

static void tells_a_list_from_a_table(void **unused) {
    (void)unused;
    static const struct {
        double message_ns, entry_ns;
        mb_passing_t expected;
    } cases[] = {
        {300, 7, MB_PASSED},
        {300, 0.5, MB_PASSED},
        {300, 7.0 / 1021, MB_SKIPPED},
        {300, 0.2, MB_PASSING_UNKNOWN},
        {15000, 7, MB_PASSED}, /* a slow network */
        {15000, 0, MB_SKIPPED},
        {4e6, 0, MB_PASSING_UNKNOWN}, /* ranks that take turns on one CPU */
        {4e6, 7, MB_PASSING_UNKNOWN},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        mb_curve_t curve = make_curve(cases[i].message_ns, cases[i].entry_ns);
        assert_int_equal(mb_curve_judge(&curve), cases[i].expected);
    }
    assert_int_equal(mb_curve_judge(&(mb_curve_t){0}), MB_PASSING_UNKNOWN);
}

static void noise_never_reverses_a_verdict(void **unused) {
    (void)unused;
    mb_random_t random = mb_random_start(1, 0);
    for (int round = 0; round < 20000; round++) {
        bool is_list = round % 2 == 0;
        mb_curve_t curve = make_curve(300, is_list ? 3 : 0);
        for (int step = 0; step < MB_DEPTHS; step++) {
            if (mb_random_below(&random, 2) == 0) {
                curve.behind[step].ns += (double)(1U << mb_random_below(&random, 23));
            }
        }
        assert_int_not_equal(mb_curve_judge(&curve), is_list ? MB_SKIPPED : MB_PASSED);
    }
}

static void finds_a_cliff_but_not_a_slope_or_a_spike(void **unused) {
    (void)unused;
    mb_curve_t slope = make_curve(300, 7), spike = make_curve(300, 0), cliff = spike;
    spike.behind[3].ns *= 10;
    slope.behind[6].ns *= 2;
    for (int step = 5; step < MB_DEPTHS; step++) { /* as when a card's list of 1,024 is full */
        cliff.behind[step].ns += 7.0 * (mb_depth_at(step) - 1024);
    }
    assert_int_equal(mb_curve_find_cliff(&slope), 0);
    assert_int_equal(mb_curve_find_cliff(&spike), 0);
    assert_int_equal(mb_curve_find_cliff(&cliff), 1024);
}

static void names_only_the_patterns_that_it_knows(void **unused) {
    (void)unused;
    /* One letter for each kind of entry: passed, skipped or unknown. */
    static const char *const cases[][2] = {
        {"ppppp", "global-list"},   {"pppsp", "per-communicator-list"},
        {"ppssp", "per-peer-list"}, {"spssp", "hashed"},
        {"s?ssp", "hashed"},        {"sssss", "indexed"},
        {"s?sss", "unknown"},       {"pp?sp", "unknown"},
        {"ppspp", "unknown"},       {"sspss", "unknown"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        mb_passing_t passing[MB_ENTRY_KINDS] = {MB_PASSING_UNKNOWN};
        for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
            if (cases[i][0][kind] != '?') {
                passing[kind] = cases[i][0][kind] == 'p' ? MB_PASSED : MB_SKIPPED;
            }
        }
        assert_string_equal(mb_name_structure(passing), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_a_list_from_a_table),
        cmocka_unit_test(noise_never_reverses_a_verdict),
        cmocka_unit_test(finds_a_cliff_but_not_a_slope_or_a_spike),
        cmocka_unit_test(names_only_the_patterns_that_it_knows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
