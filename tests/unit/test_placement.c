#include "testing.h"

#include <stdlib.h>

#include "harness/environment/placement.h"

enum { CPUS = 16 };

/* Two packages of four cores, with two hardware threads in each. */
static bool spread(const char *allowed, unsigned count, int *chosen) {
    setenv("HWLOC_SYNTHETIC", "package:2 core:4 pu:2", 1);
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    mb_machine_t machine;
    mb_error_t error;
    assert_int_equal(mb_machine_load(&machine, &error), MB_OK);
    hwloc_bitmap_list_sscanf(machine.cpus, allowed);
    hwloc_bitmap_t *shares = mb_placement_divide(machine.topology, machine.cpus, count);
    bool fits = shares != NULL;
    for (unsigned i = 0; fits && i < count; i++) {
        chosen[i] = hwloc_bitmap_first(shares[i]);
    }
    mb_placement_free(shares);
    mb_machine_release(&machine);
    return fits;
}

TEST(few_threads_get_a_package_then_a_core_each) {
    int chosen[CPUS];
    assert_true(spread("0-15", 2, chosen));
    assert_memory_equal(chosen, ((int[]){0, 8}), 2 * sizeof(int));
    assert_true(spread("0-15", 8, chosen));
    assert_memory_equal(chosen, ((int[]){0, 2, 4, 6, 8, 10, 12, 14}), 8 * sizeof(int));
}

TEST(threads_get_different_cpus_inside_the_launchers_set) {
    for (unsigned count = 1; count <= 7; count++) {
        int chosen[CPUS];
        assert_true(spread("3-9", count, chosen));
        for (unsigned i = 0; i < count; i++) {
            assert_in_range(chosen[i], i == 0 ? 3 : chosen[i - 1] + 1, 9);
        }
    }
}

TEST(threads_that_outnumber_cpus_are_not_placed) {
    int chosen[CPUS];
    assert_false(spread("3-9", 8, chosen));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_threads_get_a_package_then_a_core_each),
        cmocka_unit_test(threads_get_different_cpus_inside_the_launchers_set),
        cmocka_unit_test(threads_that_outnumber_cpus_are_not_placed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
