/*
 * Each experiment keeps rank 0 in one kind of MPI's code, and gives its samples. Both ranks make
 * every call, and only rank 0's result means anything.
 */
#ifndef MB_MAP_CODE_EXPERIMENTS_H
#define MB_MAP_CODE_EXPERIMENTS_H

#include <jansson.h>
#include <mpi.h>
#include <stdbool.h>

enum { MB_SAMPLED_RANK, MB_PARTNER };
enum { MB_MOST_FILLERS = 8192 };

/* Every way into the queues, each behind a long queue and an empty one. */
json_t *mb_sample_searches(int rank, int most_receives);

json_t *mb_sample_waiting(int rank);
json_t *mb_sample_moving(int rank);

/* Small messages and collectives, in which MPI does nothing but its usual bookkeeping. */
json_t *mb_sample_small_calls(int rank);

/* Rank 0 alone makes these two. The second is null unless threads may call MPI together. */
json_t *mb_sample_plain_locks(void);
json_t *mb_sample_sharing(void);

/* Sleeps for that long, or until the request is complete, so as to leave its CPU to others. */
void mb_doze(double seconds, MPI_Request *request);

/* Rank 0's answer, on both ranks. */
static inline int mb_agree_on(int answer) {
    MPI_Bcast(&answer, 1, MPI_INT, MB_SAMPLED_RANK, MPI_COMM_WORLD);
    return answer;
}

#endif
