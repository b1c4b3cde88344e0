/* The fingerprint's verdicts, on made-up timings and on stored real ones. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "matchbench/statistics.h"
#include "testing.h"
#include "verdict.h"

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

static mb_curve_t make_curve_behind_card(uint32_t list_size) {
    mb_curve_t curve = make_curve(300, 0);
    for (int step = 0; step < MB_DEPTHS; step++) {
        curve.behind[step].ns += 7 * fmax((double)mb_depth_at(step) - list_size, 0);
    }
    return curve;
}

static void a_list_behind_a_card_is_never_said_to_be_skipped(void **unused) {
    (void)unused;
    for (uint32_t size = 256; size <= 16384; size *= 2) {
        mb_curve_t curve = make_curve_behind_card(size);
        assert_int_equal(mb_curve_judge(&curve), size <= 2048 ? MB_PASSED : MB_PASSING_UNKNOWN);
        assert_int_equal(mb_curve_find_cliff(&curve), size);
        for (int step = 0; step < MB_DEPTHS; step++) { /* time runs out as the card fills */
            curve.behind[step].ns = mb_depth_at(step) > size ? 0 : curve.behind[step].ns;
        }
        assert_int_equal(mb_curve_judge(&curve), MB_PASSING_UNKNOWN);
    }
}

static void finds_the_steepest_cliff_but_not_a_slope_or_a_spike(void **unused) {
    (void)unused;
    mb_curve_t slope = make_curve(300, 7), spike = make_curve(300, 0), two_caches = slope;
    spike.behind[3].ns *= 10;
    slope.behind[6].ns *= 2;
    slope.behind[MB_DEPTHS - 1] = (mb_timing_t){2 * slope.behind[MB_DEPTHS - 1].ns, false};
    for (int step = 5; step < MB_DEPTHS; step++) {
        two_caches.behind[step].ns *= step < 8 ? 2 : 8;
    }
    assert_int_equal(mb_curve_find_cliff(&slope), 0);
    assert_int_equal(mb_curve_find_cliff(&spike), 0);
    assert_int_equal(mb_curve_find_cliff(&two_caches), mb_depth_at(7));
}

static void a_pause_gives_no_cost_and_no_cliff(void **unused) {
    (void)unused;
    mb_curve_t curve = make_curve(300, 7);
    for (int step = 8; step < MB_DEPTHS; step++) {
        curve.behind[step] = (mb_timing_t){3 * curve.behind[step].ns, true, .is_paused = true};
    }
    assert_int_equal(mb_curve_judge(&curve), MB_PASSED);
    assert_int_equal(mb_curve_count_clean_steps(&curve), 8);
    assert_int_equal(mb_curve_find_cliff(&curve), 0);
}

static void names_only_the_patterns_that_it_knows(void **unused) {
    (void)unused;
    /* One letter for each kind of entry: passed, skipped or unknown. */
    static const char *const cases[][2] = {
        {"pppppp", "global-list"},   {"pppspp", "per-communicator-list"},
        {"ppssps", "per-peer-list"}, {"spsspp", "hashed"},
        {"s?sspp", "hashed"},        {"sssssp", "hashed"},
        {"ssssss", "indexed"},       {"s?ssss", "unknown"},
        {"sssss?", "unknown"},       {"pp?spp", "unknown"},
        {"ppsppp", "unknown"},       {"sspsss", "unknown"},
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

/* A record leaves out the time of the empty queue, but any cost above zero implies it. */
static mb_curve_t read_curve(const json_t *timings) {
    mb_curve_t curve = {.empty.ns = INFINITY};
    assert_int_equal(json_array_size(timings), MB_DEPTHS);
    for (int step = 0; step < MB_DEPTHS; step++) {
        double ns, entry_ns;
        int is_steady;
        assert_int_equal(json_unpack(json_array_get(timings, (size_t)step), "{sF sF sb}",
                                     "message_ns", &ns, "entry_ns", &entry_ns, "steady",
                                     &is_steady),
                         0);
        curve.behind[step] = (mb_timing_t){.ns = ns, .is_steady = is_steady != 0};
        if (entry_ns > 0) {
            curve.empty.ns = ns - entry_ns * mb_depth_at(step);
        }
    }
    return curve;
}

static json_t *load_case(const char *library) {
    char path[4096];
    snprintf(path, sizeof path, "%s/fingerprint-%s.jsonl", STORED_TIMINGS, library);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    json_decref(json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); /* the run record */
    json_t *record = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
    fclose(file);
    assert_non_null(record);
    return record;
}

static void judges_the_timings_of_real_libraries(void **unused) {
    (void)unused;
    static const char *const kinds[] = {"other_tags",          "colliding_tags", "other_sources",
                                        "other_communicators", "wildcards",      "any_tag"};
    /* One letter for each kind: passed or skipped. A capital has no timings of its own. */
    static const struct {
        const char *library, *queue, *letters, *structure;
    } cases[] = {
        {"ob1", "posted", "pPssps", "per-peer-list"},
        {"ob1", "unexpected", "pPssps", "per-peer-list"},
        {"auto", "posted", "sSssss", "indexed"},
        {"auto", "unexpected", "sSssss", "indexed"},
        {"ucx", "posted", "spsspp", "hashed"},
        {"ucx", "unexpected", "spsspp", "hashed"},
        {"mpich", "posted", "pPpppp", "global-list"},
        {"mpich", "unexpected", "pPpppp", "global-list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *record = load_case(cases[i].library);
        const json_t *queue = json_object_get(json_object_get(record, "observed"), cases[i].queue);
        mb_passing_t passing[MB_ENTRY_KINDS];
        for (int kind = 0; kind < MB_ENTRY_KINDS; kind++) {
            char letter = cases[i].letters[kind];
            passing[kind] = letter == 'p' || letter == 'P' ? MB_PASSED : MB_SKIPPED;
            if (letter == 'p' || letter == 's') {
                mb_curve_t curve =
                    read_curve(json_object_get(json_object_get(queue, kinds[kind]), "timings"));
                assert_int_equal(mb_curve_judge(&curve), passing[kind]);
            }
        }
        assert_string_equal(mb_name_structure(passing), cases[i].structure);
        json_decref(record);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_a_list_from_a_table),
        cmocka_unit_test(noise_never_reverses_a_verdict),
        cmocka_unit_test(a_list_behind_a_card_is_never_said_to_be_skipped),
        cmocka_unit_test(finds_the_steepest_cliff_but_not_a_slope_or_a_spike),
        cmocka_unit_test(a_pause_gives_no_cost_and_no_cliff),
        cmocka_unit_test(names_only_the_patterns_that_it_knows),
        cmocka_unit_test(judges_the_timings_of_real_libraries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
