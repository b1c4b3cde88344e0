#include "queue.h"

#include <stdlib.h>
#include <time.h>

#include "matchbench/payload.h"

enum { TIMER, SERVER }; /* the two ranks */
/* An unexpected message must be small enough for every library to send it without waiting. */
enum { UNEXPECTED_SIZE = 8, SEND_WINDOW = 64 };
static const double WINDOW_PATIENCE_SECONDS = 1e-3;
/* Less than a scheduler gives another process, and more than a library sleeps for one message. */
static const double SHORTEST_PAUSE_SECONDS = 2e-4, HARMLESS_PAUSE_SHARE = 0.1;

typedef enum { SEND_FILLERS, SEND_BATCH, FINISH_FILLERS, DISMISS } task_t;

typedef struct {
    task_t task;
    mb_tags_t tags;
    int comm;     /* a position in the queue's comms */
    int from, to; /* the fillers to send */
    int size;
    bool is_marked; /* an empty message follows, which shows that the others have arrived */
    uint64_t batch;
} order_t;

bool mb_test_queue_create(mb_test_queue_t *queue, const MPI_Comm *comms, int size) {
    int *bound, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
    size_t room = (size_t)(size > UNEXPECTED_SIZE ? size : UNEXPECTED_SIZE);
    *queue = (mb_test_queue_t){
        .comms = comms,
        .size = size,
        .largest_tag = (found ? *bound : INT16_MAX) - 1, /* the last is the marker's */
        .filler_buffers = calloc(MB_LAST_DEPTH, room),
        .timed_buffers = calloc(MB_BATCH, room),
        .requests = calloc(MB_LAST_DEPTH, sizeof(MPI_Request)),
    };
    return queue->filler_buffers != NULL && queue->timed_buffers != NULL && queue->requests != NULL;
}

void mb_test_queue_release(mb_test_queue_t *queue) {
    free(queue->filler_buffers);
    free(queue->timed_buffers);
    free(queue->requests);
}

static int find_tag(const mb_test_queue_t *queue, mb_tags_t tags, int position) {
    return tags.first +
           (int)((int64_t)position * tags.step % (queue->largest_tag - tags.first + 1));
}

static int find_wanted_tag(const mb_test_queue_t *queue, mb_tags_t tags, int position) {
    return queue->kind == MB_ANY_TAG ? MPI_ANY_TAG : find_tag(queue, tags, position);
}

static int find_filler_comm(const mb_test_queue_t *queue) {
    return queue->kind == MB_OTHER_COMMUNICATORS ? 1 : 0;
}

/* With two ranks, the only other source is the timing rank itself. */
static int find_filler_source(const mb_test_queue_t *queue) {
    if (queue->kind == MB_WILDCARDS && !queue->is_unexpected) {
        return MPI_ANY_SOURCE;
    }
    return queue->kind == MB_OTHER_SOURCES || queue->kind == MB_ANY_TAG ? TIMER : SERVER;
}

static void give(order_t order) {
    MPI_Send(&order, sizeof order, MPI_CHAR, SERVER, 0, mb_control_comm());
}

static void give_and_await_arrival(const mb_test_queue_t *queue, order_t order) {
    MPI_Request marker;
    MPI_Irecv(NULL, 0, MPI_CHAR, SERVER, queue->largest_tag + 1, queue->comms[order.comm], &marker);
    order.is_marked = true;
    give(order);
    MPI_Wait(&marker, MPI_STATUS_IGNORE);
}

/*
 * Some libraries rescan a backlog of sends over and over, so each window gets a moment to leave.
 * It is not awaited, because a send need not complete before its receive is posted.
 */
static void send_fillers(const mb_test_queue_t *queue, const order_t *order) {
    int is_leaving = 1;
    for (int i = order->from; i < order->to; i++) {
        MPI_Isend(queue->filler_buffers, UNEXPECTED_SIZE, MPI_CHAR, TIMER,
                  find_tag(queue, order->tags, i), queue->comms[order->comm], &queue->requests[i]);
        if ((i + 1) % SEND_WINDOW == 0) {
            double deadline = MPI_Wtime() + (is_leaving ? WINDOW_PATIENCE_SECONDS : 0);
            do {
                MPI_Testall(SEND_WINDOW, &queue->requests[i + 1 - SEND_WINDOW], &is_leaving,
                            MPI_STATUSES_IGNORE);
            } while (!is_leaving && MPI_Wtime() < deadline);
            mb_note_progress();
        }
    }
}

static void send_batch(const mb_test_queue_t *queue, const order_t *order) {
    MPI_Request requests[MB_BATCH];
    mb_payload_fill(queue->timed_buffers, (size_t)order->size, mb_payload_key(order->batch, 0, 0));
    for (int i = 0; i < MB_BATCH; i++) {
        MPI_Isend(queue->timed_buffers, order->size, MPI_BYTE, TIMER,
                  find_tag(queue, order->tags, i), queue->comms[0], &requests[i]);
    }
    /* Before the wait, since these sends may complete only once they have been received. */
    if (order->is_marked) {
        MPI_Send(NULL, 0, MPI_CHAR, TIMER, queue->largest_tag + 1, queue->comms[0]);
    }
    MPI_Waitall(MB_BATCH, requests, MPI_STATUSES_IGNORE);
}

void mb_test_queue_serve(mb_test_queue_t *queue) {
    order_t order;
    do {
        MPI_Recv(&order, sizeof order, MPI_CHAR, TIMER, 0, mb_control_comm(), MPI_STATUS_IGNORE);
        mb_note_progress();
        if (order.task == SEND_FILLERS) {
            send_fillers(queue, &order);
            MPI_Send(NULL, 0, MPI_CHAR, TIMER, queue->largest_tag + 1, queue->comms[order.comm]);
        } else if (order.task == SEND_BATCH) {
            send_batch(queue, &order);
        } else if (order.task == FINISH_FILLERS) {
            MPI_Waitall(order.to, queue->requests, MPI_STATUSES_IGNORE);
        }
    } while (order.task != DISMISS);
}

void mb_test_queue_dismiss(void) {
    give((order_t){.task = DISMISS});
}

void mb_test_queue_begin(mb_test_queue_t *queue, bool is_unexpected, mb_entry_kind_t kind,
                         mb_tags_t filler_tags) {
    queue->is_unexpected = is_unexpected;
    queue->kind = kind;
    queue->filler_tags = filler_tags;
    queue->fillers = 0;
}

void mb_test_queue_fill_to(mb_test_queue_t *queue, int depth) {
    order_t order = {SEND_FILLERS, queue->filler_tags, find_filler_comm(queue), queue->fillers,
                     depth};
    if (!queue->is_unexpected) {
        /* Each has a buffer of its own, or a card would leave it to software. */
        for (int i = order.from; i < order.to; i++) {
            MPI_Irecv(queue->filler_buffers + (size_t)i * (size_t)queue->size, queue->size,
                      MPI_BYTE, find_filler_source(queue), find_wanted_tag(queue, order.tags, i),
                      queue->comms[order.comm], &queue->requests[i]);
        }
    } else if (find_filler_source(queue) == TIMER) {
        send_fillers(queue, &order);
    } else {
        give_and_await_arrival(queue, order);
    }
    queue->fillers = depth;
}

typedef struct {
    double cpu_seconds, wall_seconds;
} stopwatch_t;

static double read_cpu_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* Reading the CPU time is a system call, so it stays outside the wall time. */
static stopwatch_t start_batch(void) {
    double cpu_seconds = read_cpu_seconds();
    return (stopwatch_t){cpu_seconds, MPI_Wtime()};
}

static mb_timing_t stop_batch(stopwatch_t started) {
    double seconds = MPI_Wtime() - started.wall_seconds;
    double lost = seconds - (read_cpu_seconds() - started.cpu_seconds);
    bool is_paused = lost > SHORTEST_PAUSE_SECONDS && lost > HARMLESS_PAUSE_SHARE * seconds;
    return (mb_timing_t){.ns = 1e9 * seconds / MB_BATCH, .is_paused = is_paused};
}

/* The order's way to the other rank is timed too, but once for the whole batch. */
static mb_timing_t time_arrivals(const mb_test_queue_t *queue, order_t order) {
    MPI_Request requests[MB_BATCH];
    for (int i = 0; i < MB_BATCH; i++) {
        MPI_Irecv(queue->timed_buffers + (size_t)i * (size_t)order.size, order.size, MPI_BYTE,
                  SERVER, find_tag(queue, order.tags, i), queue->comms[0], &requests[i]);
    }
    stopwatch_t started = start_batch();
    give(order);
    MPI_Waitall(MB_BATCH, requests, MPI_STATUSES_IGNORE);
    return stop_batch(started);
}

static mb_timing_t time_receives(const mb_test_queue_t *queue, order_t order) {
    int source = queue->kind == MB_WILDCARDS ? MPI_ANY_SOURCE : SERVER;
    give_and_await_arrival(queue, order);
    stopwatch_t started = start_batch();
    for (int i = 0; i < MB_BATCH; i++) {
        MPI_Recv(queue->timed_buffers + (size_t)i * (size_t)order.size, order.size, MPI_BYTE,
                 source, find_wanted_tag(queue, order.tags, i), queue->comms[0], MPI_STATUS_IGNORE);
    }
    return stop_batch(started);
}

mb_timing_t mb_test_queue_time_batch(mb_test_queue_t *queue, mb_tags_t tags) {
    int size = queue->is_unexpected ? UNEXPECTED_SIZE : queue->size;
    order_t order = {SEND_BATCH, tags, .size = size, .batch = ++queue->batches};
    mb_timing_t timing =
        queue->is_unexpected ? time_receives(queue, order) : time_arrivals(queue, order);
    for (size_t i = 0; i < MB_BATCH; i++) {
        size_t whole = mb_payload_find_damage(queue->timed_buffers + i * (size_t)size, (size_t)size,
                                              mb_payload_key(order.batch, 0, 0));
        queue->saw_wrong_data |= whole < (size_t)size;
    }
    mb_note_progress();
    return timing;
}

/* Oldest first, so that each is found at the head of whatever structure holds it. */
void mb_test_queue_clear(mb_test_queue_t *queue) {
    int source = find_filler_source(queue);
    bool holds_requests = !queue->is_unexpected || source == TIMER;
    if (!holds_requests) {
        give((order_t){.task = FINISH_FILLERS, .to = queue->fillers});
    }
    for (int i = 0; i < queue->fillers; i++) {
        if (queue->is_unexpected) {
            MPI_Recv(queue->timed_buffers, UNEXPECTED_SIZE, MPI_CHAR, source,
                     find_tag(queue, queue->filler_tags, i), queue->comms[find_filler_comm(queue)],
                     MPI_STATUS_IGNORE);
        } else {
            MPI_Cancel(&queue->requests[i]);
        }
        if (holds_requests) {
            MPI_Wait(&queue->requests[i], MPI_STATUS_IGNORE);
        }
        mb_note_progress();
    }
    queue->fillers = 0;
}
