/*
 * The model test through real MPI. Every rank runs the same seeded script; rank 0 receives and
 * predicts each match with naive lists. Each thread has its own tags on the one communicator.
 *
 * Usage: ordering SEED THREADS plain|hinted|toggled|wild [planted]
 */
#include <mpi.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/statistics.h"

enum { STEPS = 1500, TAGS = 24, FENCE_TAG = TAGS, NONE = -1, WORDS = 4096 };

typedef struct {
    int source, tag;
    int id; /* of a message: its own; of a receive: the one that it must get, or NONE */
    bool waiting, persistent;
    MPI_Request request;
    int *buffer;
} entry_t;

typedef struct {
    MPI_Comm comm, control;
    int rank, ranks, first_tag;
    bool wild, planted;
    mb_random_t random;
    entry_t receives[STEPS], messages[STEPS];
    int receive_count, message_count;
} script_t;

static void check(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "ordering: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int draw(script_t *script, int bound) {
    return (int)mb_random_below(&script->random, (uint32_t)bound);
}

static bool accepts(const entry_t *receive, const entry_t *message) {
    return (receive->source == MPI_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

static entry_t *find_message(script_t *script, const entry_t *receive) {
    for (int i = 0; i < script->message_count; i++) {
        int at = script->planted ? script->message_count - 1 - i : i;
        if (script->messages[at].waiting && accepts(receive, &script->messages[at])) {
            return &script->messages[at];
        }
    }
    return NULL;
}

/* Rank 0 goes on only when the message is in its queues, so arrivals have one known order. */
static void send_one(script_t *script) {
    entry_t *message = &script->messages[script->message_count];
    *message = (entry_t){.source = 1 + draw(script, script->ranks - 1),
                         .waiting = true,
                         .id = script->message_count++,
                         .request = MPI_REQUEST_NULL};
    message->tag = script->first_tag + draw(script, TAGS);
    int words = draw(script, 10) == 0 ? WORDS : 1; /* large ones use the rendezvous protocol */
    MPI_Barrier(script->control);
    if (script->rank == message->source) {
        message->buffer = calloc(WORDS, sizeof(int));
        message->buffer[0] = message->id;
        MPI_Isend(message->buffer, words, MPI_INT, 0, message->tag, script->comm,
                  &message->request);
        MPI_Send(NULL, 0, MPI_INT, 0, FENCE_TAG, script->control);
    } else if (script->rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, message->source, FENCE_TAG, script->control, MPI_STATUS_IGNORE);
    }
    for (int i = 0; message->waiting && i < script->receive_count; i++) {
        entry_t *receive = &script->receives[i];
        if (receive->waiting && accepts(receive, message)) {
            receive->id = message->id;
            receive->waiting = message->waiting = false;
        }
    }
    if (script->rank == 0 && message->waiting) {
        MPI_Probe(message->source, message->tag, script->comm, MPI_STATUS_IGNORE);
    }
}

/* MPI leaves open which source a wildcard takes, so one is used only where there is no choice. */
static entry_t draw_receive(script_t *script) {
    entry_t receive = {.source = 1 + draw(script, script->ranks - 1), .id = NONE, .waiting = true};
    receive.tag = script->first_tag + draw(script, TAGS);
    if (script->wild && draw(script, 6) == 0) {
        receive.tag = MPI_ANY_TAG;
    }
    entry_t from_any = receive;
    from_any.source = MPI_ANY_SOURCE;
    bool has_choice = false;
    for (entry_t *message = script->messages; message < script->messages + script->message_count;
         message++) {
        has_choice |=
            message->waiting && message->source != receive.source && accepts(&from_any, message);
    }
    return script->wild && !has_choice && draw(script, 4) == 0 ? from_any : receive;
}

static void receive_one(script_t *script) {
    entry_t *receive = &script->receives[script->receive_count++];
    *receive = draw_receive(script);
    entry_t *message = find_message(script, receive);
    int style = draw(script, 4), found = 0;
    if (message != NULL) {
        receive->id = message->id;
        receive->waiting = message->waiting = false;
    }
    if (script->rank != 0) {
        return;
    }
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    receive->buffer = calloc(WORDS, sizeof(int));
    if (style == 0) {
        MPI_Improbe(receive->source, receive->tag, script->comm, &found, &handle, &status);
    } else {
        MPI_Iprobe(receive->source, receive->tag, script->comm, &found, &status);
    }
    check(found == (message != NULL), "a probe disagrees on whether there is a message");
    check(message == NULL || status.MPI_TAG == message->tag, "a probe found the wrong message");
    if (style == 0 && found) {
        MPI_Imrecv(receive->buffer, WORDS, MPI_INT, &handle, &receive->request);
    } else if (style == 1) {
        MPI_Recv_init(receive->buffer, WORDS, MPI_INT, receive->source, receive->tag, script->comm,
                      &receive->request);
        MPI_Start(&receive->request);
        receive->persistent = true;
    } else {
        MPI_Irecv(receive->buffer, WORDS, MPI_INT, receive->source, receive->tag, script->comm,
                  &receive->request);
    }
}

static void cancel(script_t *script, entry_t *receive) {
    if (receive->waiting && script->rank == 0) {
        MPI_Cancel(&receive->request);
    }
    receive->waiting = false;
}

static void finish(script_t *script) {
    MPI_Barrier(script->control);
    for (entry_t *receive = script->receives;
         script->rank == 0 && receive < script->receives + script->receive_count; receive++) {
        MPI_Status status;
        int cancelled;
        cancel(script, receive);
        MPI_Wait(&receive->request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        check(receive->id == NONE ? cancelled : !cancelled && receive->buffer[0] == receive->id,
              "a receive got the wrong message");
        if (receive->persistent) {
            MPI_Request_free(&receive->request);
        }
        free(receive->buffer);
    }
    for (entry_t *message = script->messages; message < script->messages + script->message_count;
         message++) {
        int buffer[WORDS];
        if (script->rank == 0 && message->waiting) {
            MPI_Recv(buffer, WORDS, MPI_INT, message->source, message->tag, script->comm,
                     MPI_STATUS_IGNORE);
            check(buffer[0] == message->id, "a receive got the wrong message");
        }
        MPI_Wait(&message->request, MPI_STATUS_IGNORE);
        free(message->buffer);
    }
}

static void set_hints(MPI_Comm comm, bool asserted) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", asserted ? "true" : "false");
    MPI_Info_set(info, "mpi_assert_no_any_tag", asserted ? "true" : "false");
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
}

static void run(script_t *script, bool toggles) {
    for (int step = 0; step < STEPS; step++) {
        int send_percent = step / 250 % 2 == 0 ? 15 : 85;
        if (toggles && step % 100 == 50) {
            set_hints(script->comm, step % 200 == 50);
        } else if (step % 100 == 0 && script->first_tag == 0) {
            MPI_Barrier(script->comm); /* the library's negative tags share the queues */
        } else if (draw(script, 20) == 0 && script->receive_count > 0) {
            cancel(script, &script->receives[draw(script, script->receive_count)]);
        } else if (draw(script, 100) < send_percent) {
            send_one(script);
        } else {
            receive_one(script);
        }
    }
    finish(script);
}

int main(int argc, char **argv) {
    int provided, rank, ranks;
    MPI_Comm comm;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int threads = (int)strtol(argv[2], NULL, 10);
    if (strcmp(argv[3], "hinted") == 0) {
        set_hints(comm, true);
    }
    script_t *scripts = calloc((size_t)threads, sizeof *scripts);
    for (int thread = 0; thread < threads; thread++) {
        script_t *script = &scripts[thread];
        script->comm = comm;
        script->rank = rank;
        script->ranks = ranks;
        script->first_tag = thread * TAGS;
        script->wild = strcmp(argv[3], "wild") == 0;
        script->planted = argc > 4;
        script->random = mb_random_start(strtoul(argv[1], NULL, 10), (uint64_t)thread);
        MPI_Comm_dup(MPI_COMM_WORLD, &script->control);
    }
#pragma omp parallel num_threads(threads)
    run(&scripts[omp_get_thread_num()], strcmp(argv[3], "toggled") == 0);

    if (rank == 0) {
        printf("%d receives and %d messages agreed\n", scripts->receive_count,
               scripts->message_count);
    }
    free(scripts);
    MPI_Finalize();
    return 0;
}
