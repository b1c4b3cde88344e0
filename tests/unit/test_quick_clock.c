#include "testing.h"

#include "probe/pmpi/quick_clock.h"

enum { READS = 200000, TOLERANCE_NS = 2000, SECOND_NS = 1000000000 };

static int count_strays(void) {
    mb_quick_clock_t clock = {0};
    int strays = 0;
    for (int i = 0; i < READS; i++) {
        uint64_t before = mb_clock_read_monotonic(), now = mb_quick_clock_read(&clock);
        strays += now + TOLERANCE_NS < before || now > mb_clock_read_monotonic() + TOLERANCE_NS;
    }
    return strays;
}

static void it_follows_the_system_with_and_without_the_counter(void **state) {
    (void)state;
    assert_int_equal(count_strays(), 0);
    mb_clock_calibrate();
    assert_int_equal(count_strays(), 0);
}

static void a_counter_of_the_wrong_rate_would_be_noticed(void **state) {
    (void)state;
    mb_clock_calibrate();
    if (mb_clock_scale == 0) {
        skip();
    }
    mb_clock_scale *= 2;
    int strays = count_strays();
    mb_clock_scale /= 2;
    assert_true(strays > 0);
}

static void it_never_goes_back(void **state) {
    (void)state;
    uint64_t ahead = mb_clock_read_monotonic() + 100ULL * SECOND_NS;
    mb_quick_clock_t clock = {.latest_ns = ahead};
    assert_int_equal(mb_quick_clock_read(&clock), ahead);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_the_system_with_and_without_the_counter),
        cmocka_unit_test(a_counter_of_the_wrong_rate_would_be_noticed),
        cmocka_unit_test(it_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
