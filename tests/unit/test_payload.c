#include "testing.h"

#include "matchbench/payload.h"

enum { LARGEST = 41 };

TEST(every_damaged_or_missing_byte_is_found) {
    uint64_t key = mb_payload_key(3, 1, 7);
    for (size_t size = 0; size <= LARGEST; size++) {
        unsigned char payload[LARGEST], poison[LARGEST];
        mb_payload_fill(payload, size, key);
        mb_payload_poison(poison, size, key);
        assert_int_equal(mb_payload_find_damage(payload, size, key), size);
        for (size_t at = 0; at < size; at++) {
            unsigned char right = payload[at];
            payload[at] = right ^ 1;
            assert_int_equal(mb_payload_find_damage(payload, size, key), at);
            payload[at] = poison[at];
            assert_int_equal(mb_payload_find_damage(payload, size, key), at);
            payload[at] = right;
        }
    }
}

TEST(another_round_source_or_tag_is_damage) {
    unsigned char payload[8];
    mb_payload_fill(payload, sizeof payload, mb_payload_key(3, 1, 7));
    uint64_t others[] = {mb_payload_key(4, 1, 7), mb_payload_key(3, 2, 7), mb_payload_key(3, 1, 8)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_true(mb_payload_find_damage(payload, sizeof payload, others[i]) < sizeof payload);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_damaged_or_missing_byte_is_found),
        cmocka_unit_test(another_round_source_or_tag_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
