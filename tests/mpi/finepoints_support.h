/* What the library's test programs share. Each runs the scenario that its argument names. */
#ifndef MB_FINEPOINTS_SUPPORT_H
#define MB_FINEPOINTS_SUPPORT_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matchbench/finepoints.h"

#define WORLD MPI_COMM_WORLD
#define CHECK(holds) check(holds, #holds, __LINE__)

enum { RECEIVER, SENDER };

typedef struct {
    const char *name;
    void (*run)(void);
    int thread_level;
} scenario_t;

static int rank;

static inline void check(bool holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, text);
        MPI_Abort(WORLD, 1);
        abort();
    }
}

static inline int value_at(int round, int index) {
    return round * 1000003 + index + 1;
}

static inline void fill(int *buffer, int begin, int end, int round) {
    for (int i = begin; i < end; i++) {
        buffer[i] = value_at(round, i);
    }
}

static inline bool holds_round(const volatile int *buffer, int begin, int end, int round) {
    bool holds = true;
    for (int i = begin; i < end; i++) {
        holds = holds && buffer[i] == value_at(round, i);
    }
    return holds;
}

static inline MPI_Info make_info(const char *key, long value) {
    MPI_Info info;
    char text[32];
    snprintf(text, sizeof text, "%ld", value);
    MPI_Info_create(&info);
    MPI_Info_set(info, key, text);
    return info;
}

static inline FP_Statistics statistics_of(MPI_Request request) {
    FP_Statistics statistics;
    CHECK(FP_Get_statistics(request, &statistics) == MPI_SUCCESS);
    return statistics;
}

static inline int run_scenario(const scenario_t *scenarios, const char *name) {
    int provided;
    while (scenarios->name != NULL && strcmp(scenarios->name, name) != 0) {
        scenarios++;
    }
    if (scenarios->name == NULL) {
        return 2;
    }
    MPI_Init_thread(NULL, NULL, scenarios->thread_level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    CHECK(provided == scenarios->thread_level);
    FP_Setup(WORLD, MPI_INFO_NULL);
    scenarios->run();
    MPI_Barrier(WORLD);
    if (rank == 0) {
        printf("%s passed\n", name);
    }
    MPI_Finalize();
    return 0;
}

#endif
