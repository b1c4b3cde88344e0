#include "testing.h"

#include "sim/simulation.h"

enum { KEYS = 500 };

static mb_status_t simulate(const mb_match_engine_t *engine) {
    mb_workload_t workload;
    mb_simulation_t simulation;
    mb_error_t error;
    mb_random_t random = mb_random_start(3, 0);
    assert_true(mb_workload_init(&workload, KEYS));
    assert_true(mb_simulation_init(&simulation, engine, 2, 7, KEYS));
    mb_workload_fill_random(&workload, 2, 3, 4, &random); /* so that every key repeats */
    mb_simulation_run(&simulation, &workload);
    mb_status_t status = mb_simulation_verify(&simulation, &workload, &error);
    mb_simulation_release(&simulation);
    mb_workload_release(&workload);
    return status;
}

static mb_match_entry_t *find_from_any_source(mb_matcher_t *matcher, mb_envelope_t receive,
                                              uint32_t *depth) {
    receive.source = MB_MATCH_ANY;
    return mb_match_find_engine("list")->umq_find(matcher, receive, depth);
}

TEST(every_engine_passes_and_one_that_ignores_sources_fails) {
    for (const mb_match_engine_t *const *engine = mb_match_engines; *engine != NULL; engine++) {
        assert_int_equal(simulate(*engine), MB_OK);
    }
    mb_match_engine_t faulty = *mb_match_find_engine("list");
    faulty.umq_find = find_from_any_source;
    assert_int_equal(simulate(&faulty), MB_FAILED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_passes_and_one_that_ignores_sources_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
