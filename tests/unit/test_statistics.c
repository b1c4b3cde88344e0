#include "testing.h"

#include "matchbench/counters.h"
#include "matchbench/statistics.h"

TEST(quartiles_interpolate) {
    double values[] = {134270, 131002};
    mb_sort_doubles(values, 2);
    assert_true(mb_quantile_of_sorted(values, 2, 0.25) == 131819);
    assert_true(mb_quantile_of_sorted(values, 2, 0.5) == 132636);
    assert_true(mb_quantile_of_sorted(values, 2, 1) == 134270);
    assert_true(mb_quantile_of_sorted(values, 1, 0.75) == 131002);
}

TEST(inversions_agree_with_counting_pairs) {
    enum { LARGEST = 70 };
    mb_random_t random = mb_random_start(5, 0);
    for (uint32_t count = 1; count <= LARGEST; count++) {
        uint32_t order[LARGEST], scratch[LARGEST + 1];
        mb_permutation_fill(order, count, MB_ORDER_SHUFFLE, &random);
        uint64_t pairs = 0;
        for (uint32_t i = 0; i < count; i++) {
            for (uint32_t j = i + 1; j < count; j++) {
                assert_int_not_equal(order[i], order[j]);
                pairs += order[i] > order[j];
            }
        }
        assert_int_equal(mb_permutation_count_inversions(order, count, scratch), pairs);
    }
}

TEST(histogram_bins_begin_at_their_edges) {
    for (int bin = 1; bin < MB_HISTOGRAM_BINS; bin++) {
        mb_histogram_t histogram = {{0}};
        mb_histogram_add(&histogram, mb_histogram_lower_edge(bin));
        mb_histogram_add(&histogram, mb_histogram_lower_edge(bin) - 1);
        assert_true(histogram.bins[bin] == 1 && histogram.bins[bin - 1] == 1);
    }
    mb_histogram_t histogram = {{0}};
    mb_histogram_add(&histogram, UINT64_MAX);
    assert_int_equal(histogram.bins[MB_HISTOGRAM_BINS - 1], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quartiles_interpolate),
        cmocka_unit_test(inversions_agree_with_counting_pairs),
        cmocka_unit_test(histogram_bins_begin_at_their_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
