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

#include "../../point_to_point/ordering_rule.h"
#include "matchbench/statistics.h"

enum { STEPS = 1500, TAGS = 24, FENCE_TAG = TAGS, WORDS = 4096 };

typedef struct {
    envelope_t envelope;
    int id; /* the position of the message that it must get, or NO_MESSAGE */
    bool persistent;
    MPI_Request request;
    int *buffer;
} receive_t;

typedef struct {
    MPI_Request request;
    int *buffer;
} send_t;

typedef struct {
    MPI_Comm comm, control;
    int rank, ranks, first_tag;
    bool wild, planted;
    mb_random_t random;
    receive_t receives[STEPS];
    envelope_t messages[STEPS];
    send_t sends[STEPS]; /* of those messages */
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

/* The planted bug takes the newest message. */
static int find_message(const script_t *script, envelope_t receive) {
    for (int id = script->message_count - 1; script->planted && id >= 0; id--) {
        if (can_match(receive, script->messages[id])) {
            return id;
        }
    }
    return find_oldest_match(script->messages, script->message_count, receive);
}

/* Rank 0 goes on only when the message is in its queues, so arrivals have one known order. */
static void send_one(script_t *script) {
    int id = script->message_count++;
    envelope_t *message = &script->messages[id];
    send_t *send = &script->sends[id];
    *message = (envelope_t){.source = 1 + draw(script, script->ranks - 1), .waiting = true};
    *send = (send_t){.request = MPI_REQUEST_NULL};
    message->tag = script->first_tag + draw(script, TAGS);
    int words = draw(script, 10) == 0 ? WORDS : 1; /* large ones use the rendezvous protocol */
    MPI_Barrier(script->control);
    if (script->rank == message->source) {
        send->buffer = calloc(WORDS, sizeof(int));
        send->buffer[0] = id;
        MPI_Isend(send->buffer, words, MPI_INT, 0, message->tag, script->comm, &send->request);
        MPI_Send(NULL, 0, MPI_INT, 0, FENCE_TAG, script->control);
    } else if (script->rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, message->source, FENCE_TAG, script->control, MPI_STATUS_IGNORE);
    }
    for (int i = 0; message->waiting && i < script->receive_count; i++) {
        receive_t *receive = &script->receives[i];
        if (can_match(receive->envelope, *message)) {
            receive->id = id;
            receive->envelope.waiting = message->waiting = false;
        }
    }
    if (script->rank == 0 && message->waiting) {
        MPI_Probe(message->source, message->tag, script->comm, MPI_STATUS_IGNORE);
    }
}

/* MPI leaves open which source a wildcard takes, so one is used only where there is no choice. */
static envelope_t draw_receive(script_t *script) {
    envelope_t receive = {.source = 1 + draw(script, script->ranks - 1), .waiting = true};
    receive.tag = script->first_tag + draw(script, TAGS);
    if (script->wild && draw(script, 6) == 0) {
        receive.tag = MPI_ANY_TAG;
    }
    if (script->wild && !has_rival_source(script->messages, script->message_count, receive) &&
        draw(script, 4) == 0) {
        receive.source = MPI_ANY_SOURCE;
    }
    return receive;
}

static void receive_one(script_t *script) {
    receive_t *receive = &script->receives[script->receive_count++];
    envelope_t wanted = draw_receive(script);
    *receive = (receive_t){.envelope = wanted, .id = find_message(script, wanted)};
    envelope_t *message = receive->id == NO_MESSAGE ? NULL : &script->messages[receive->id];
    int style = draw(script, 4), found = 0;
    if (message != NULL) {
        receive->envelope.waiting = message->waiting = false;
    }
    if (script->rank != 0) {
        return;
    }
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    receive->buffer = calloc(WORDS, sizeof(int));
    if (style == 0) {
        MPI_Improbe(wanted.source, wanted.tag, script->comm, &found, &handle, &status);
    } else {
        MPI_Iprobe(wanted.source, wanted.tag, script->comm, &found, &status);
    }
    check(found == (message != NULL), "a probe disagrees on whether there is a message");
    check(message == NULL || status.MPI_TAG == message->tag, "a probe found the wrong message");
    if (style == 0 && found) {
        MPI_Imrecv(receive->buffer, WORDS, MPI_INT, &handle, &receive->request);
    } else if (style == 1) {
        MPI_Recv_init(receive->buffer, WORDS, MPI_INT, wanted.source, wanted.tag, script->comm,
                      &receive->request);
        MPI_Start(&receive->request);
        receive->persistent = true;
    } else {
        MPI_Irecv(receive->buffer, WORDS, MPI_INT, wanted.source, wanted.tag, script->comm,
                  &receive->request);
    }
}

static void cancel(script_t *script, receive_t *receive) {
    if (receive->envelope.waiting && script->rank == 0) {
        MPI_Cancel(&receive->request);
    }
    receive->envelope.waiting = false;
}

static void finish(script_t *script) {
    MPI_Barrier(script->control);
    for (receive_t *receive = script->receives;
         script->rank == 0 && receive < script->receives + script->receive_count; receive++) {
        MPI_Status status;
        int cancelled;
        cancel(script, receive);
        MPI_Wait(&receive->request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        check(receive->id == NO_MESSAGE ? cancelled
                                        : !cancelled && receive->buffer[0] == receive->id,
              "a receive got the wrong message");
        if (receive->persistent) {
            MPI_Request_free(&receive->request);
        }
        free(receive->buffer);
    }
    for (int id = 0; id < script->message_count; id++) {
        const envelope_t *message = &script->messages[id];
        send_t *send = &script->sends[id];
        int buffer[WORDS];
        if (script->rank == 0 && message->waiting) {
            MPI_Recv(buffer, WORDS, MPI_INT, message->source, message->tag, script->comm,
                     MPI_STATUS_IGNORE);
            check(buffer[0] == id, "a receive got the wrong message");
        }
        MPI_Wait(&send->request, MPI_STATUS_IGNORE);
        free(send->buffer);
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
