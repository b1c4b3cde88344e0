/*
 * Patterns of known depth, for the call trace. Rank 0 receives and the others send.
 *
 * Usage: traced PATTERN MESSAGES ROUNDS [REMEDY]
 *
 *   pingpong     one message at a time
 *   reversed     receives are posted first, and the messages come in the opposite order
 *   persistent   the same, with persistent requests
 *   colliding    the same, with tags that share one of UCX's buckets
 *   wildcards    the same, with receives from any source
 *   iprobe       a flood of two tags, drained by wildcard probes, the later tag first
 *   improbe      the same, with matched probes
 *   communicators  `reversed` on each kind of communicator, after a receive that is cancelled
 *
 * The remedies are those that advise names: order, split, tags and wildcard.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS = 17, UCX_STRIDE = 1021, MOST_MESSAGES = 1 << 16, UNUSED_TAG = 30000 };

static const char *pattern, *remedy;
static int rank, ranks, messages, values[MOST_MESSAGES];
static MPI_Request requests[MOST_MESSAGES];
static MPI_Comm parts[PARTS];

static bool is(const char *word, const char *wanted) {
    return strcmp(word, wanted) == 0;
}

static int choose_tag(int message) {
    return is(pattern, "colliding") && !is(remedy, "tags") ? message * UCX_STRIDE : message;
}

static MPI_Comm choose_part(MPI_Comm whole, int tag) {
    return is(remedy, "split") ? parts[tag % PARTS] : whole;
}

static int choose_source(int source, bool takes_any) {
    return takes_any && !is(remedy, "wildcard") ? MPI_ANY_SOURCE : source;
}

static int choose_message_to_send(int turn) {
    return is(remedy, "order") ? turn : messages - 1 - turn;
}

static void ping_pong(void) {
    for (int i = 0; i < messages && rank < 2; i++) {
        if (rank == 0) {
            MPI_Send(values, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        MPI_Recv(values, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) {
            MPI_Send(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
    }
}

/* Between world ranks 0 and 1. `peer` is the other's rank in `comm`. */
static void send_reversed(MPI_Comm comm, int peer) {
    for (int i = 0; i < messages && rank == 0; i++) {
        int tag = choose_tag(i), source = choose_source(peer, is(pattern, "wildcards"));
        MPI_Irecv(&values[i], 1, MPI_INT, source, tag, choose_part(comm, tag), &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < messages && rank == 1; i++) {
        int tag = choose_tag(choose_message_to_send(i));
        MPI_Send(values, 1, MPI_INT, peer, tag, choose_part(comm, tag));
    }
    MPI_Waitall(rank == 0 ? messages : 0, requests, MPI_STATUSES_IGNORE);
}

static void restart_reversed(bool is_first_round) {
    for (int i = 0; i < messages && is_first_round; i++) {
        if (rank == 0) {
            MPI_Recv_init(&values[i], 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
        } else if (rank == 1) {
            MPI_Send_init(values, 1, MPI_INT, 0, choose_message_to_send(i), MPI_COMM_WORLD,
                          &requests[i]);
        }
    }
    MPI_Startall(rank == 0 ? messages : 0, requests);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < messages && rank == 1; i++) {
        MPI_Start(&requests[i]);
    }
    MPI_Waitall(rank < 2 ? messages : 0, requests, MPI_STATUSES_IGNORE);
}

static void take_by_probe(int source, int tag) {
    MPI_Comm comm = choose_part(MPI_COMM_WORLD, tag);
    MPI_Status status;
    MPI_Message message;
    int is_found = 0;
    while (!is_found && is(pattern, "iprobe")) {
        MPI_Iprobe(choose_source(source, true), tag, comm, &is_found, &status);
    }
    if (is_found) {
        MPI_Recv(values, 1, MPI_INT, status.MPI_SOURCE, tag, comm, MPI_STATUS_IGNORE);
        return;
    }
    while (!is_found) {
        MPI_Improbe(choose_source(source, true), tag, comm, &is_found, &message, MPI_STATUS_IGNORE);
    }
    MPI_Mrecv(values, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void flood(void) {
    int half = messages / 2;
    for (int i = 0; i < 2 * half && rank > 0; i++) {
        int tag = 1 + i / half;
        MPI_Send(values, 1, MPI_INT, 0, tag, choose_part(MPI_COMM_WORLD, tag));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2 * half * (ranks - 1) && rank == 0; i++) {
        int pass = i / (half * (ranks - 1));
        take_by_probe(1 + i % (ranks - 1), is(remedy, "order") ? 1 + pass : 2 - pass);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void use_once(MPI_Comm comm, int peer) {
    if (rank == 0) {
        MPI_Request never;
        MPI_Irecv(values, 1, MPI_INT, MPI_ANY_SOURCE, UNUSED_TAG, comm, &never);
        MPI_Cancel(&never);
        MPI_Wait(&never, MPI_STATUS_IGNORE);
    }
    send_reversed(comm, peer);
    MPI_Comm_free(&comm);
}

/* On two ranks. Each makes the first communicator from a line of its own. */
static void use_communicators(void) {
    MPI_Comm made, inter;
    MPI_Group world;
    MPI_Request copying;
    if (rank == 0) {
        MPI_Comm_dup(MPI_COMM_WORLD, &made);
        MPI_Comm_set_name(made, "named by rank 0");
    } else {
        MPI_Comm_dup(MPI_COMM_WORLD, &made);
    }
    use_once(made, 1 - rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &made);
    use_once(made, rank);
    MPI_Comm_idup(MPI_COMM_WORLD, &made, &copying);
    MPI_Wait(&copying, MPI_STATUS_IGNORE);
    use_once(made, 1 - rank);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){1}, 0, &made);
    use_once(made, 1 - rank);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Comm_create_group(MPI_COMM_WORLD, world, 7, &made);
    MPI_Group_free(&world);
    use_once(made, 1 - rank);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 7, &inter);
    MPI_Comm_dup(inter, &made);
    use_once(made, 0);
    MPI_Intercomm_merge(inter, rank, &made);
    use_once(made, 1 - rank);
    use_once(inter, 0);
}

static void run_round(bool is_first) {
    if (is(pattern, "pingpong")) {
        ping_pong();
    } else if (is(pattern, "persistent")) {
        restart_reversed(is_first);
    } else if (is(pattern, "iprobe") || is(pattern, "improbe")) {
        flood();
    } else if (is(pattern, "communicators")) {
        use_communicators();
    } else {
        send_reversed(MPI_COMM_WORLD, 1 - rank);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    pattern = argv[1];
    messages = (int)strtol(argv[2], NULL, 10);
    remedy = argc > 4 ? argv[4] : "";
    for (int part = 0; part < PARTS && is(remedy, "split"); part++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &parts[part]);
    }
    double start = MPI_Wtime();
    for (long round = 0; round < strtol(argv[3], NULL, 10); round++) {
        run_round(round == 0);
    }
    if (rank == 0) {
        printf("%.6f s\n", MPI_Wtime() - start);
    }
    return MPI_Finalize();
}
