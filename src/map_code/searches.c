/*
 * A library may have a copy of its search loop for each call that searches, so each is tried. The
 * fillers all have tag 0 and never match. The timed messages have a tag that has to pass them.
 */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "map_code/experiments.h"
#include "map_code/samples.h"

enum {
    DEPTH = MB_MOST_FILLERS,
    BATCH = 32,
    LARGEST = 128 << 10,
    SMALL = 8,
    MOST_TAGS_TRIED = 32000
};
enum { SAMPLES_BEHIND = 300, SAMPLES_WITHOUT = 80, LEAST_BATCHES = 3, TRIES_OF_A_TAG = 3 };
/* A transport with a bounded queue never returns from a receive for which it has no room. */
enum { SECONDS_TO_POST = 5 };
static const double MOST_SECONDS = 0.15, MOST_SECONDS_FOR_TAGS = 2;
static const double LEAST_SECONDS_FOR_AN_ENTRY = 0.25e-9;

typedef enum { POSTED, POSTED_FOR_ANY, POSTED_PARTITIONED, UNEXPECTED, FILLER_KINDS } fillers_t;

static struct {
    int rank, tag;
    int most_receives, depth;
    MPI_Comm comm;
    char *buffers;
    MPI_Request fillers[DEPTH], batch[BATCH];
    double started, seconds; /* of the latest batch's sampled part */
} test;

typedef struct entrance {
    const char *name;
    void (*run_batch)(const struct entrance *entrance);
    unsigned behind; /* a bit for each kind of fillers */
    int size;
    /* How rank 0 takes or looks for one waiting message, or joins in one collective. */
    void (*call)(int source);
    bool takes_any_source;
} entrance_t;

static bool is_sampled(void) {
    return test.rank == MB_SAMPLED_RANK;
}

static void begin_sampling(void) {
    test.started = MPI_Wtime();
    mb_samples_switch(true);
}

static void end_sampling(void) {
    mb_samples_switch(false);
    test.seconds = MPI_Wtime() - test.started;
}

static void run_arrivals_by(const entrance_t *entrance, __typeof__(MPI_Isend) *send) {
    for (int i = 0; is_sampled() && i < BATCH; i++) {
        MPI_Irecv(test.buffers + (size_t)i * LARGEST, entrance->size, MPI_BYTE, MB_PARTNER,
                  test.tag, test.comm, &test.batch[i]);
    }
    begin_sampling();
    mb_agree_on(0);
    for (int i = 0; !is_sampled() && i < BATCH; i++) {
        send(test.buffers, entrance->size, MPI_BYTE, MB_SAMPLED_RANK, test.tag, test.comm,
             &test.batch[i]);
    }
    MPI_Waitall(BATCH, test.batch, MPI_STATUSES_IGNORE);
    end_sampling();
}

static void run_arrivals(const entrance_t *entrance) {
    run_arrivals_by(entrance, MPI_Isend);
}

static void run_synchronous_arrivals(const entrance_t *entrance) {
    run_arrivals_by(entrance, MPI_Issend);
}

static void run_calls(const entrance_t *entrance) {
    begin_sampling();
    for (int i = 0; i < BATCH; i++) {
        entrance->call(entrance->takes_any_source ? MPI_ANY_SOURCE : MB_PARTNER);
    }
    end_sampling();
}

static void run_alone(const entrance_t *entrance) {
    if (is_sampled()) {
        run_calls(entrance);
    }
}

static void run_receives(const entrance_t *entrance) {
    for (int i = 0; !is_sampled() && i < BATCH; i++) {
        MPI_Isend(test.buffers, SMALL, MPI_BYTE, MB_SAMPLED_RANK, test.tag, test.comm,
                  &test.batch[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    run_alone(entrance);
    if (!is_sampled()) {
        MPI_Waitall(BATCH, test.batch, MPI_STATUSES_IGNORE);
    }
}

#define MESSAGE test.buffers, SMALL, MPI_BYTE

static void receive(int source) {
    MPI_Recv(MESSAGE, source, test.tag, test.comm, MPI_STATUS_IGNORE);
}

static void receive_immediately(int source) {
    MPI_Irecv(MESSAGE, source, test.tag, test.comm, test.batch);
    MPI_Wait(test.batch, MPI_STATUS_IGNORE);
}

static void receive_persistently(int source) {
    MPI_Recv_init(MESSAGE, source, test.tag, test.comm, test.batch);
    MPI_Start(test.batch);
    MPI_Wait(test.batch, MPI_STATUS_IGNORE);
    MPI_Request_free(test.batch);
}

static void exchange(int source) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MESSAGE, source, test.tag, test.comm,
                 MPI_STATUS_IGNORE);
}

static void exchange_in_place(int source) {
    MPI_Sendrecv_replace(MESSAGE, MPI_PROC_NULL, 0, source, test.tag, test.comm, MPI_STATUS_IGNORE);
}

static void probe_and_receive(int source) {
    MPI_Probe(source, test.tag, test.comm, MPI_STATUS_IGNORE);
    receive(source);
}

static void receive_matched(int source) {
    MPI_Message message;
    MPI_Mprobe(source, test.tag, test.comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(MESSAGE, &message, MPI_STATUS_IGNORE);
}

static void probe_in_vain(int source) {
    int has_found;
    MPI_Message message;
    MPI_Iprobe(source, test.tag, test.comm, &has_found, MPI_STATUS_IGNORE);
    MPI_Improbe(source, test.tag, test.comm, &has_found, &message, MPI_STATUS_IGNORE);
}

static void post_and_cancel(int source) {
    MPI_Irecv(MESSAGE, source, test.tag, test.comm, test.batch);
    MPI_Cancel(test.batch);
    MPI_Wait(test.batch, MPI_STATUS_IGNORE);
}

static void send_to_self(int source) {
    (void)source;
    MPI_Sendrecv(test.buffers + SMALL, SMALL, MPI_BYTE, MB_SAMPLED_RANK, test.tag, MESSAGE,
                 MB_SAMPLED_RANK, test.tag, test.comm, MPI_STATUS_IGNORE);
}

static void broadcast(int source) {
    MPI_Bcast(MESSAGE, source, test.comm);
}

static void gather(int source) {
    (void)source;
    MPI_Gather(MESSAGE, test.buffers + SMALL, SMALL, MPI_BYTE, MB_SAMPLED_RANK, test.comm);
}

static void reduce_for_all(int source) {
    (void)source;
    MPI_Allreduce(MPI_IN_PLACE, MESSAGE, MPI_BOR, test.comm);
}

static void gather_immediately(int source) {
    (void)source;
    MPI_Igather(MESSAGE, test.buffers + SMALL, SMALL, MPI_BYTE, MB_SAMPLED_RANK, test.comm,
                test.batch);
    MPI_Wait(test.batch, MPI_STATUS_IGNORE);
}

#ifdef MB_HAVE_NATIVE_PARTITIONED
static void prepare_partitioned(int tag, MPI_Request *requests, int count) {
    for (int i = 0; i < count; i++) {
        if (is_sampled()) {
            MPI_Precv_init(test.buffers + i, 1, 1, MPI_BYTE, MB_PARTNER, tag, test.comm,
                           MPI_INFO_NULL, &requests[i]);
        } else {
            MPI_Psend_init(test.buffers, 1, 1, MPI_BYTE, MB_SAMPLED_RANK, tag, test.comm,
                           MPI_INFO_NULL, &requests[i]);
        }
    }
}

/* Rank 0 has prepared its ends. They cannot be cancelled, so each carries one message. */
static void finish_partitioned(int tag, MPI_Request *requests, int count) {
    mb_agree_on(0);
    if (!is_sampled()) {
        prepare_partitioned(tag, requests, count);
    }
    for (int i = 0; i < count; i++) {
        MPI_Start(&requests[i]);
        if (!is_sampled()) {
            MPI_Pready(0, requests[i]);
        }
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Request_free(&requests[i]);
    }
}

static void run_partitioned(const entrance_t *entrance) {
    (void)entrance;
    prepare_partitioned(test.tag, test.batch, is_sampled() ? BATCH : 0);
    begin_sampling();
    finish_partitioned(test.tag, test.batch, BATCH);
    end_sampling();
}
#endif

enum { RECEIVES = 1 << POSTED | 1 << POSTED_FOR_ANY, MESSAGES = 1 << UNEXPECTED };

/* clang-format off */
#define FROM_ONE_AND_ANY(name, batch, call)                                                        \
    {name, batch, MESSAGES, SMALL, call}, {name " from any", batch, MESSAGES, SMALL, call, true}

static const entrance_t entrances[] = {
    {"small arrival", run_arrivals, RECEIVES, SMALL},
    {"synchronous arrival", run_synchronous_arrivals, RECEIVES, SMALL},
    {"arrival of 2 KiB", run_arrivals, RECEIVES, 2 << 10},
    {"arrival of 16 KiB", run_arrivals, RECEIVES, 16 << 10},
    {"large arrival", run_arrivals, RECEIVES, LARGEST},
    {"send to itself", run_alone, RECEIVES, SMALL, send_to_self},
    {"cancel", run_alone, 1 << POSTED, SMALL, post_and_cancel},
    FROM_ONE_AND_ANY("receive", run_receives, receive),
    FROM_ONE_AND_ANY("immediate receive", run_receives, receive_immediately),
    FROM_ONE_AND_ANY("persistent receive", run_receives, receive_persistently),
    FROM_ONE_AND_ANY("exchange", run_receives, exchange),
    FROM_ONE_AND_ANY("exchange in place", run_receives, exchange_in_place),
    FROM_ONE_AND_ANY("probe", run_receives, probe_and_receive),
    FROM_ONE_AND_ANY("matched probe", run_receives, receive_matched),
    FROM_ONE_AND_ANY("probe in vain", run_alone, probe_in_vain),
    {"broadcast", run_calls, MESSAGES, SMALL, broadcast},
    {"gather", run_calls, MESSAGES, SMALL, gather},
    {"immediate gather", run_calls, MESSAGES, SMALL, gather_immediately},
    {"allreduce", run_calls, MESSAGES, SMALL, reduce_for_all},
#ifdef MB_HAVE_NATIVE_PARTITIONED
    {"partitioned", run_partitioned, 1 << POSTED_PARTITIONED},
#endif
};
/* clang-format on */
enum { ENTRANCES = sizeof entrances / sizeof *entrances };

static void fill(fillers_t kind) {
    test.depth = kind == UNEXPECTED ? DEPTH : test.most_receives;
    alarm(kind == UNEXPECTED || !is_sampled() ? 0 : SECONDS_TO_POST);
    for (int i = 0; i < test.depth; i++) {
        if (kind == UNEXPECTED && !is_sampled()) {
            MPI_Isend(test.buffers, 0, MPI_BYTE, MB_SAMPLED_RANK, 0, test.comm, &test.fillers[i]);
        } else if (kind <= POSTED_FOR_ANY && is_sampled()) {
            MPI_Irecv(test.buffers, 0, MPI_BYTE, kind == POSTED ? MB_PARTNER : MPI_ANY_SOURCE, 0,
                      test.comm, &test.fillers[i]);
        }
    }
#ifdef MB_HAVE_NATIVE_PARTITIONED
    prepare_partitioned(0, test.fillers,
                        kind == POSTED_PARTITIONED && is_sampled() ? test.depth : 0);
#endif
    alarm(0);
    MPI_Barrier(test.comm);
}

static void clear(fillers_t kind) {
#ifdef MB_HAVE_NATIVE_PARTITIONED
    if (kind == POSTED_PARTITIONED) {
        finish_partitioned(0, test.fillers, test.depth);
        return;
    }
#endif
    bool holds_requests = (kind == UNEXPECTED) != is_sampled();
    for (int i = 0; i < test.depth; i++) {
        if (holds_requests) {
            MPI_Wait(&test.fillers[i], MPI_STATUS_IGNORE);
        } else if (kind == UNEXPECTED) {
            MPI_Recv(NULL, 0, MPI_BYTE, MB_PARTNER, 0, test.comm, MPI_STATUS_IGNORE);
        } else {
            MPI_Send(NULL, 0, MPI_BYTE, MB_SAMPLED_RANK, 0, test.comm);
        }
    }
}

/* Noise only adds time, so the quickest batch is the one to go by. */
static json_t *sample(const entrance_t *entrance, size_t wanted_samples) {
    double deadline = MPI_Wtime() + MOST_SECONDS, quickest = INFINITY;
    int batches = 0;
    json_decref(mb_samples_take());
    do {
        entrance->run_batch(entrance);
        quickest = fmin(quickest, test.seconds);
    } while (mb_agree_on(++batches < LEAST_BATCHES ||
                         (MPI_Wtime() < deadline && mb_samples_count() < wanted_samples)));
    return json_pack("{s:i, s:f, s:o}", "calls", batches * BATCH, "quickest_ns",
                     1e9 * quickest / BATCH, "samples", mb_samples_take());
}

/* One message of each of those tags, which a waiting receive takes or which waits for one. */
static double time_tags(fillers_t kind, int first, int step) {
    for (int i = 0; i < BATCH; i++) {
        int tag = first + i * step;
        if (is_sampled() && kind != UNEXPECTED) {
            MPI_Irecv(NULL, 0, MPI_BYTE, MB_PARTNER, tag, test.comm, &test.batch[i]);
        } else if (!is_sampled() && kind == UNEXPECTED) {
            MPI_Isend(NULL, 0, MPI_BYTE, MB_SAMPLED_RANK, tag, test.comm, &test.batch[i]);
        }
    }
    double started = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < BATCH; i++) {
        int tag = first + i * step;
        if (is_sampled() && kind == UNEXPECTED) {
            MPI_Irecv(NULL, 0, MPI_BYTE, MB_PARTNER, tag, test.comm, &test.batch[i]);
        } else if (!is_sampled() && kind != UNEXPECTED) {
            MPI_Isend(NULL, 0, MPI_BYTE, MB_SAMPLED_RANK, tag, test.comm, &test.batch[i]);
        }
    }
    MPI_Waitall(BATCH, test.batch, MPI_STATUSES_IGNORE);
    return MPI_Wtime() - started;
}

static bool is_slower_than(double seconds, fillers_t kind, int first, int step) {
    for (int attempt = 0; attempt < TRIES_OF_A_TAG; attempt++) {
        if (mb_agree_on(time_tags(kind, first, step) < seconds)) {
            return false;
        }
    }
    return true;
}

/* In a list that is any tag. In a hash table it is one that collides with 0, if there is any. */
static int find_tag_that_passes(fillers_t kind, double usual_seconds) {
    const double one_search = test.depth * LEAST_SECONDS_FOR_AN_ENTRY;
    const double deadline = MPI_Wtime() + MOST_SECONDS_FOR_TAGS;
    for (int first = 1; mb_agree_on(first < MOST_TAGS_TRIED && MPI_Wtime() < deadline);
         first += BATCH) {
        bool is_suspect = is_slower_than(usual_seconds + one_search, kind, first, 1);
        for (int tag = first; is_suspect && tag < first + BATCH; tag++) {
            if (is_slower_than(2 * usual_seconds + BATCH * one_search, kind, tag, 0)) {
                return tag;
            }
        }
    }
    return 1;
}

static void sample_behind(fillers_t kind, json_t *const *without, json_t *searches) {
    static const char *const names[] = {"receives", "receives from any", "partitioned receives",
                                        "messages"};
    double usual_seconds = INFINITY;
    for (int i = 0; i < BATCH; i++) {
        usual_seconds = fmin(usual_seconds, time_tags(kind, 1, 1));
    }
    fill(kind);
    test.tag = kind == POSTED_PARTITIONED ? 1 : find_tag_that_passes(kind, usual_seconds);
    for (size_t i = 0; i < ENTRANCES; i++) {
        if (entrances[i].behind & 1U << kind) {
            json_t *behind = sample(&entrances[i], SAMPLES_BEHIND);
            json_array_append_new(searches,
                                  json_pack("{s:s, s:s, s:s, s:i, s:o, s:O}", "queue",
                                            kind == UNEXPECTED ? "unexpected" : "posted", "fillers",
                                            names[kind], "entrance", entrances[i].name, "depth",
                                            test.depth, "behind", behind, "without", without[i]));
        }
    }
    clear(kind);
}

json_t *mb_sample_searches(int rank, int most_receives) {
    test.most_receives = most_receives;
    test.rank = rank;
    test.tag = 1;
    test.buffers = calloc(BATCH, LARGEST);
    if (test.buffers == NULL) {
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &test.comm);
    json_t *searches = json_array(), *without[ENTRANCES];
    unsigned kinds = 0;
    for (size_t i = 0; i < ENTRANCES; i++) {
        without[i] = sample(&entrances[i], SAMPLES_WITHOUT);
        kinds |= entrances[i].behind;
    }
    for (fillers_t kind = 0; kind < FILLER_KINDS; kind++) {
        if (kinds & 1U << kind) {
            sample_behind(kind, without, searches);
        }
    }
    for (size_t i = 0; i < ENTRANCES; i++) {
        json_decref(without[i]);
    }
    MPI_Comm_free(&test.comm);
    free(test.buffers);
    return searches;
}
