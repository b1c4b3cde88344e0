/*
 * The ready calls of several threads on one rank, for ThreadSanitizer. It uses POSIX threads,
 * because the sanitizer cannot see OpenMP's own synchronisation.
 */
#include <pthread.h>

#include "finepoints_support.h"

enum { THREADS = 4, PARTS = 64, SHARE = 32, COUNT = PARTS * SHARE, CHANNELS = 2, ROUNDS = 50 };

static int sent[CHANNELS][COUNT], received[CHANNELS][COUNT], round_now;
static MPI_Request requests[2 * CHANNELS];
static bool has_planted_race;
static volatile int unguarded;

static void *mark_share(void *first_part) {
    for (int part = *(const int *)first_part; part < PARTS; part += THREADS) {
        for (int channel = 0; channel < CHANNELS; channel++) {
            fill(sent[channel], part * SHARE, (part + 1) * SHARE, round_now);
            FP_Pready(part, requests[channel]);
        }
    }
    if (has_planted_race) {
        unguarded = *(const int *)first_part;
    }
    return NULL;
}

static void run_rounds(void) {
    pthread_t threads[THREADS];
    int first_parts[THREADS];
    MPI_Info info = make_info("finepoints_aggregate", 8 * SHARE);
    MPI_Info_set(info, "finepoints_timeout_us", "50");
    for (int channel = 0; channel < CHANNELS; channel++) {
        FP_Psend_init(sent[channel], PARTS, SHARE, MPI_INT, rank, channel, WORLD,
                      channel == 0 ? info : MPI_INFO_NULL, &requests[channel]);
        FP_Precv_init(received[channel], 4, COUNT / 4, MPI_INT, rank, channel, WORLD, MPI_INFO_NULL,
                      &requests[CHANNELS + channel]);
    }
    for (round_now = 0; round_now < ROUNDS; round_now++) {
        MPI_Startall(2 * CHANNELS, requests);
        for (int thread = 0; thread < THREADS; thread++) {
            first_parts[thread] = thread;
            pthread_create(&threads[thread], NULL, mark_share, &first_parts[thread]);
        }
        MPI_Waitall(2 * CHANNELS, requests, MPI_STATUSES_IGNORE);
        CHECK(holds_round(received[0], 0, COUNT, round_now));
        CHECK(holds_round(received[1], 0, COUNT, round_now));
        for (int thread = 0; thread < THREADS; thread++) {
            pthread_join(threads[thread], NULL);
        }
    }
}

static void plant_race(void) {
    has_planted_race = true;
    run_rounds();
}

int main(int argc, char **argv) {
    static const scenario_t scenarios[] = {
        {"multiple", run_rounds, MPI_THREAD_MULTIPLE},
        {"funneled", run_rounds, MPI_THREAD_FUNNELED},
        {"planted", plant_race, MPI_THREAD_MULTIPLE},
        {NULL, NULL, 0},
    };
    return run_scenario(scenarios, argv[argc - 1]);
}
