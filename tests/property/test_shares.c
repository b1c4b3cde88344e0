/* Shares against a count of the threads that touch each byte. */
#include "testing.h"

#include "matchbench/statistics.h"
#include "onesided/shares.h"
#include "smb/smb.h"

enum { ROUNDS = 2000, MOST_BYTES = 3 * 9 * 8 * 13 };

static size_t draw(uint64_t *seed, size_t most) {
    return 1 + mb_mix64(++*seed) % most;
}

static void touch(unsigned char *bytes, const mb_work_t *work, const mb_share_t *share,
                  const mb_layout_t *layout) {
    for (size_t step = 0; step < work->steps; step++) {
        for (size_t message = 0; message < share->messages; message++) {
            for (size_t i = 0; i < share->bytes; i++) {
                bytes[mb_layout_locate(layout, step, message) + i]++;
            }
        }
    }
}

static void assert_touched_once(const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < MOST_BYTES; i++) {
        assert_int_equal(bytes[i], i < size);
    }
}

TEST(every_byte_belongs_to_one_thread) {
    uint64_t seed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t unit = round % 2 == 0 ? 1 : 8, threads = draw(&seed, 16);
        mb_work_t work = {draw(&seed, 3), draw(&seed, 9), 0, unit, round % 4 < 2};
        work.size = unit * draw(&seed, 13);
        unsigned char local[MOST_BYTES] = {0};
        for (size_t thread = 0; thread < threads; thread++) {
            mb_share_t share = mb_share_find(&work, thread, threads, true);
            assert_int_equal(share.bytes % unit, 0);
            touch(local, &work, &share, &share.local);
            unsigned char packed[MOST_BYTES] = {0};
            touch(packed, &work, &share, &share.remote);
            assert_touched_once(packed, work.steps * share.messages * share.bytes);
        }
        assert_touched_once(local, work.steps * work.messages * work.size);
    }
}

TEST(each_step_pairs_a_sender_with_its_receiver) {
    static mb_peers_t mine, theirs;
    uint64_t seed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        mb_smb_config_t config = {.peers = draw(&seed, 7), .pattern = 1};
        config.ranks_per_node = draw(&seed, 3);
        int ranks = (int)((config.peers + 1) * config.ranks_per_node + draw(&seed, 5) - 1);
        int rank = (int)draw(&seed, (size_t)ranks) - 1;
        mb_smb_find_peers(&config, rank, ranks, &mine);
        assert_int_equal(mine.target_count, config.peers);
        for (int step = 0; step < mine.target_count; step++) {
            assert_int_not_equal(mine.targets[step], rank);
            for (int earlier = 0; earlier < step; earlier++) {
                assert_int_not_equal(mine.targets[step], mine.targets[earlier]);
            }
            mb_smb_find_peers(&config, mine.targets[step], ranks, &theirs);
            assert_int_equal(theirs.origins[step], rank);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_belongs_to_one_thread),
        cmocka_unit_test(each_step_pairs_a_sender_with_its_receiver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
