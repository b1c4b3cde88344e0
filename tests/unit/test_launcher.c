#include <stdio.h>
#include <string.h>

#include "core/launcher.h"
#include "testing.h"

/* `settings` is NAME=VALUE words, which become the whole environment. */
static void expect(const char *settings, bool has_launcher, int rank, int ranks) {
    static char words[256];
    assert_int_equal(clearenv(), 0);
    snprintf(words, sizeof words, "%s", settings);
    for (char *word = strtok(words, " "); word != NULL; word = strtok(NULL, " ")) {
        assert_int_equal(putenv(word), 0);
    }
    mb_launch_t launch = mb_launcher_read();
    assert_int_equal(launch.has_launcher, has_launcher);
    assert_int_equal(launch.rank, rank);
    assert_int_equal(launch.ranks, ranks);
}

TEST(each_launcher_is_understood) {
    expect("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=3", true, 3, 8);
    expect("PMI_RANK=3 PMI_SIZE=8", true, 3, 8);
    expect("PMI_ID=3", true, 3, 4);
    expect("PALS_RANKID=3", true, 3, 4);
    expect("PMIX_RANK=3", true, 3, 4);
    expect("PMIX_RANK=3 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8", true, 3, 8);
    expect("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8", true, 3, 8);
}

#define OF_THE_DAEMON "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 PMIX_RANK=1 "

TEST(mpirun_inside_a_slurm_job_wins) {
    expect("SLURM_PROCID=0 PMI_RANK=5 PMI_SIZE=8", true, 5, 8);
    expect(OF_THE_DAEMON "PMI_RANK=5 PMI_SIZE=8", true, 5, 8);
    expect(OF_THE_DAEMON "PMI_RANK=1 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", true, 5, 8);
}

TEST(a_shell_or_a_batch_script_is_no_launcher) {
    expect("", false, 0, 1);
    expect("SLURM_PROCID=0 SLURM_NTASKS=8", false, 0, 1);
}

TEST(a_value_that_is_no_rank_is_passed_over) {
    expect("OMPI_COMM_WORLD_RANK= PMI_RANK=2x PMI_ID=-1 PALS_RANKID=99999999999", false, 0, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_is_understood),
        cmocka_unit_test(mpirun_inside_a_slurm_job_wins),
        cmocka_unit_test(a_shell_or_a_batch_script_is_no_launcher),
        cmocka_unit_test(a_value_that_is_no_rank_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
