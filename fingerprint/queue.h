/*
 * Fills one of rank 0's queues, and times messages behind the fillers. Rank 0 makes these calls.
 * Rank 1 only serves its orders, and so always has empty queues.
 */
#ifndef MB_FINGERPRINT_QUEUE_H
#define MB_FINGERPRINT_QUEUE_H

#include "matchbench/benchmark_mpi.h"
#include "verdict.h"

enum { MB_BATCH = 16 }; /* messages that are timed together */

/* The nth of them is first + n * step, and they begin again before the largest tag. */
typedef struct {
    int first, step;
} mb_tags_t;

typedef struct {
    const MPI_Comm *comms; /* the measured one, and another */
    int size;              /* of a posted receive, and of its message */
    int largest_tag;       /* that the caller may use */
    int depths;            /* the caller's choice: MB_DEPTHS, or fewer */
    char *filler_buffers, *timed_buffers;
    MPI_Request *requests; /* of the fillers */
    uint64_t batches;      /* each has its own contents */
    bool saw_wrong_data;

    /* From mb_test_queue_begin to mb_test_queue_clear. */
    bool is_unexpected;
    mb_entry_kind_t kind;
    mb_tags_t filler_tags;
    int fillers;
} mb_test_queue_t;

/* Release the queue whatever this returns. */
bool mb_test_queue_create(mb_test_queue_t *queue, const MPI_Comm *comms, int size);
void mb_test_queue_release(mb_test_queue_t *queue);

void mb_test_queue_begin(mb_test_queue_t *queue, bool is_unexpected, mb_entry_kind_t kind,
                         mb_tags_t filler_tags);
void mb_test_queue_fill_to(mb_test_queue_t *queue, int depth);

/* One batch, which by itself is not steady. */
mb_timing_t mb_test_queue_time_batch(mb_test_queue_t *queue, mb_tags_t tags);

void mb_test_queue_clear(mb_test_queue_t *queue);

/* Rank 1 calls the first, which returns when rank 0 calls the second. */
void mb_test_queue_serve(mb_test_queue_t *queue);
void mb_test_queue_dismiss(void);

#endif
