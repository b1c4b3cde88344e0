/*
 * Random legal programs on two ranks. Both draw the same steps, and each takes its own. A step that
 * blocks is drawn only after those that it waits for, so a library that keeps MPI's progress rule
 * always finishes. FINEPOINTS_MODEL_SEEDS sets the number of programs.
 */
#include "matchbench/finepoints_mpi4.h"

#include "finepoints_support.h"
#include "matchbench/statistics.h"

enum { PAIRS = 12, TAGS = 2, COMMS = 2, MOST_PARTS = 6, MOST_ROUNDS = 5, USUAL_SEEDS = 40 };

typedef enum { UNMADE, INACTIVE, ACTIVE, FREED } stage_t;

typedef struct {
    stage_t stage;
    int parts, started, marked;
} end_t;

typedef struct {
    int sender, tag, comm, count, rounds, first_marked;
    end_t ends[2]; /* by rank */
    MPI_Request request;
    int *buffer;
} pair_t;

static MPI_Comm comms[COMMS];
static pair_t pairs[PAIRS];
static mb_random_t generator;

static int draw(int bound) {
    return (int)mb_random_below(&generator, (uint32_t)bound);
}

static void draw_pair(pair_t *pair) {
    static const int shares[] = {0, 1, 16, 400}; /* the last is too large to be sent eagerly */
    *pair = (pair_t){.request = MPI_REQUEST_NULL};
    pair->sender = draw(2);
    pair->tag = draw(TAGS);
    pair->comm = draw(COMMS);
    pair->count = 60 * shares[draw(4)]; /* any number of partitions divides 60 */
    pair->rounds = draw(MOST_ROUNDS + 1);
    pair->first_marked = draw(MOST_PARTS);
    pair->ends[0].parts = 1 + draw(MOST_PARTS);
    pair->ends[1].parts = 1 + draw(MOST_PARTS);
    pair->buffer = calloc((size_t)pair->count + 1, sizeof(int));
    CHECK(pair->buffer != NULL);
}

/* Ends meet in the order of their making, so pairs with one envelope are made in order. */
static bool is_next_to_make(const pair_t *pair, int actor) {
    for (const pair_t *other = pairs; other < pair; other++) {
        if (other->sender == pair->sender && other->tag == pair->tag && other->comm == pair->comm &&
            other->ends[actor].stage == UNMADE) {
            return false;
        }
    }
    return true;
}

static void make(pair_t *pair) {
    int parts = pair->ends[rank].parts;
    if (rank == pair->sender) {
        MPI_Psend_init(pair->buffer, parts, pair->count / parts, MPI_INT, 1 - rank, pair->tag,
                       comms[pair->comm], MPI_INFO_NULL, &pair->request);
    } else {
        MPI_Precv_init(pair->buffer, parts, pair->count / parts, MPI_INT, 1 - rank, pair->tag,
                       comms[pair->comm], MPI_INFO_NULL, &pair->request);
    }
}

static int find_content(const pair_t *pair) {
    return (int)(pair - pairs) * MOST_ROUNDS + pair->ends[rank].started;
}

static void mark(pair_t *pair) {
    const end_t *end = &pair->ends[rank];
    int part = (pair->first_marked + end->marked) % end->parts, share = pair->count / end->parts;
    fill(pair->buffer, part * share, (part + 1) * share, find_content(pair));
    MPI_Pready(part, pair->request);
}

static void finish(pair_t *pair, bool polls) {
    int share = pair->count / pair->ends[rank].parts;
    for (int arrived = !polls || rank == pair->sender; !arrived;) {
        MPI_Parrived(pair->request, 0, &arrived);
        CHECK(!arrived || holds_round(pair->buffer, 0, share, find_content(pair)));
    }
    MPI_Wait(&pair->request, MPI_STATUS_IGNORE);
    CHECK(holds_round(pair->buffer, 0, pair->count, find_content(pair)));
    memset(pair->buffer, 0, (size_t)pair->count * sizeof(int));
}

static bool can_finish(const pair_t *pair, int round) {
    const end_t *sending = &pair->ends[pair->sender];
    bool is_sent = sending->started > round ||
                   (sending->started == round && sending->marked == sending->parts);
    return is_sent && pair->ends[1 - pair->sender].started >= round;
}

/* Takes the one step that is legal for this end, if there is any. */
static void step(pair_t *pair, int actor, bool polls) {
    end_t *end = &pair->ends[actor];
    bool is_mine = actor == rank;
    if (end->stage == UNMADE && is_next_to_make(pair, actor)) {
        is_mine ? make(pair) : (void)0;
        end->stage = INACTIVE;
    } else if (end->stage == INACTIVE && end->started == pair->rounds) {
        CHECK(!is_mine || MPI_Request_free(&pair->request) == MPI_SUCCESS);
        end->stage = FREED;
    } else if (end->stage == INACTIVE) {
        CHECK(!is_mine || MPI_Start(&pair->request) == MPI_SUCCESS);
        *end = (end_t){ACTIVE, end->parts, end->started + 1, 0};
    } else if (end->stage == ACTIVE && actor == pair->sender && end->marked < end->parts) {
        is_mine ? mark(pair) : (void)0;
        end->marked++;
    } else if (end->stage == ACTIVE && can_finish(pair, end->started)) {
        is_mine ? finish(pair, polls) : (void)0;
        end->stage = INACTIVE;
    }
}

static bool is_over(void) {
    for (int i = 0; i < PAIRS; i++) {
        if (pairs[i].ends[0].stage != FREED || pairs[i].ends[1].stage != FREED) {
            return false;
        }
    }
    return true;
}

static void run_program(uint64_t seed) {
    generator = mb_random_start(seed, 0);
    for (int i = 0; i < PAIRS; i++) {
        draw_pair(&pairs[i]);
    }
    while (!is_over()) {
        pair_t *pair = &pairs[draw(PAIRS)];
        int actor = draw(2);
        for (int steps = 1 + draw(10); steps > 0; steps--) {
            step(pair, actor, draw(2) == 0);
        }
        if (draw(8) == 0) {
            MPI_Barrier(WORLD); /* a call in which the library gets no turn */
        }
    }
    for (int i = 0; i < PAIRS; i++) {
        free(pairs[i].buffer);
    }
}

static void run_programs(void) {
    const char *wanted = getenv("FINEPOINTS_MODEL_SEEDS");
    comms[0] = WORLD;
    MPI_Comm_dup(WORLD, &comms[1]);
    for (long seed = wanted == NULL ? USUAL_SEEDS : strtol(wanted, NULL, 10); seed > 0; seed--) {
        run_program((uint64_t)seed);
    }
    MPI_Comm_free(&comms[1]);
}

int main(int argc, char **argv) {
    static const scenario_t scenarios[] = {
        {"single", run_programs, MPI_THREAD_SINGLE},
        {"multiple", run_programs, MPI_THREAD_MULTIPLE},
        {NULL, NULL, 0},
    };
    return run_scenario(scenarios, argv[argc - 1]);
}
