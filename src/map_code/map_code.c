/*
 * Samples this MPI as it searches, waits, moves data and takes locks. From those samples the driver
 * learns which instructions do what, with no symbols, and so can read a profile's samples.
 *
 *     mpirun -np 2 map_code single|multiple RECEIVES FILE
 *
 * It keeps up to RECEIVES open, and ends with SIGALRM if the transport has no room for them. With 0
 * it leaves out the searches.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "map_code/experiments.h"
#include "map_code/samples.h"
#include "sampling/libraries.h"

enum { FORMAT = 1 };
static const double MOST_SECONDS_ALONE = 60;

static json_t *run_experiments(int rank, int receives) {
    json_t *map = json_pack("{s:s, s:i, s:i}", "kind", "matchbench code map", "format", FORMAT,
                            "period_ns", MB_SAMPLE_PERIOD_NS);
    json_object_set_new(map, "small_calls", mb_sample_small_calls(rank));
    json_object_set_new(map, "waiting", mb_sample_waiting(rank));
    json_object_set_new(map, "moving", mb_sample_moving(rank));
    json_object_set_new(map, "searches",
                        receives == 0 ? json_array() : mb_sample_searches(rank, receives));
    MPI_Request meeting;
    if (rank == MB_SAMPLED_RANK) {
        json_object_set_new(map, "plain_locks", mb_sample_plain_locks());
        json_object_set_new(map, "sharing", mb_sample_sharing());
    }
    MPI_Ibarrier(MPI_COMM_WORLD, &meeting);
    mb_doze(MOST_SECONDS_ALONE, &meeting);
    MPI_Wait(&meeting, MPI_STATUS_IGNORE);
    return map;
}

int main(int argc, char **argv) {
    long receives = argc == 4 ? strtol(argv[2], NULL, 10) : -1;
    if (receives < 0 || receives > MB_MOST_FILLERS) {
        fputs("usage: map_code single|multiple RECEIVES FILE\n", stderr);
        return EXIT_FAILURE;
    }
    int wanted = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int level, rank, ranks;
    MPI_Init_thread(NULL, NULL, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2 || (rank == MB_SAMPLED_RANK && !mb_samples_start())) {
        fputs("map_code: it needs 2 ranks, and a timer\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    json_t *map = run_experiments(rank, (int)receives);
    char *stack = mb_libraries_describe_stack();
    json_object_set_new(map, "stack", json_string(stack));
    free(stack);
    int status = EXIT_SUCCESS;
    if (rank == MB_SAMPLED_RANK && json_dump_file(map, argv[3], JSON_COMPACT) != 0) {
        fprintf(stderr, "map_code: cannot write %s\n", argv[3]);
        status = EXIT_FAILURE;
    }
    json_decref(map);
    if (rank == MB_SAMPLED_RANK) {
        mb_samples_stop();
    }
    MPI_Finalize();
    return status;
}
