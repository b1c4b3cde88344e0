/* Pre-post, barrier, send. */
#include <stdlib.h>
#include <string.h>

#include "halo/faces.h"
#include "halo/halo.h"
#include "matchbench/payload.h"
#include "matchbench/statistics.h"

enum { MOST_NEIGHBOURS = 26 };

static bool init_team(const mb_halo_config_t *config, mb_team_t *team, bool sends,
                      uint64_t threads) {
    uint32_t capacity = threads == 0 ? 0 : (uint32_t)config->counts.messages;
    return mb_team_init(team, sends, threads == 0 ? 1 : (int)threads, capacity, config->size);
}

static int find_face(const mb_stencil_message_t *message) {
    const int8_t *at = message->neighbour;
    return (at[0] + 1) + 3 * (at[1] + 1) + 9 * (at[2] + 1);
}

/* A stencil uses only some of the faces, so they are numbered without the gaps. */
static void number_faces(mb_halo_t *halo) {
    bool is_used[MB_FACES] = {false};
    for (uint64_t tag = 0; tag < halo->plan.counts.messages; tag++) {
        is_used[find_face(&halo->plan.messages[tag])] = true;
    }
    for (uint32_t face = 0, count = 0; face < MB_FACES; face++) {
        halo->comm_of_face[face] = count;
        count += is_used[face];
    }
}

mb_status_t mb_halo_setup(mb_case_t *c, uint64_t receiving_threads, uint64_t sending_threads) {
    const mb_halo_config_t *config = c->config;
    if (config->exchange == MB_EXCHANGE_FINEPOINTS) {
        MB_TRY(mb_set_up_finepoints(c, MB_TRANSPORT_FROM_ENVIRONMENT));
    }
    mb_halo_t *halo = calloc(1, sizeof *halo);
    c->state = halo;
    if (halo != NULL) {
        MB_TRY(mb_stencil_plan(&config->stencil, &halo->plan, &c->error));
        number_faces(halo);
        halo->tag_order = calloc(config->counts.messages, sizeof *halo->tag_order);
        halo->scratch = calloc(config->counts.messages + 1, sizeof *halo->scratch);
    }
    if (halo == NULL || halo->tag_order == NULL || halo->scratch == NULL ||
        !init_team(config, &halo->receives, false, receiving_threads) ||
        !init_team(config, &halo->sends, true, sending_threads)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "rank %d cannot allocate memory for its messages",
                       c->rank);
    }
    return MB_OK;
}

static uint32_t find_comm(const mb_case_t *c, int tag) {
    const mb_halo_config_t *config = c->config;
    const mb_halo_t *halo = c->state;
    const mb_stencil_message_t *message = &halo->plan.messages[tag];
    return config->comm == MB_HALO_PER_THREAD      ? message->receiver
           : config->comm == MB_HALO_PER_NEIGHBOUR ? halo->comm_of_face[find_face(message)]
                                                   : 0;
}

void mb_halo_add_transfer(const mb_case_t *c, mb_team_t *team, int tag, int peer, uint32_t thread) {
    const mb_halo_t *halo = c->state;
    uint32_t comm = find_comm(c, tag);
    int face = find_face(&halo->plan.messages[tag]);
    uint32_t index = team->count++;
    team->order[index] = index;
    team->transfers[index] =
        (mb_transfer_t){peer, tag, (int)thread, mb_case_comms(c)[comm], face, .slot = index};
}

/* Every rank draws the same order, so the receiver knows what to expect. */
static void choose_send_order(const mb_case_t *c, mb_halo_t *halo) {
    const mb_halo_config_t *config = c->config;
    mb_random_t random = mb_random_start(c->seed, c->round);
    mb_permutation_t kind = config->order == MB_HALO_REVERSE   ? MB_ORDER_REVERSE
                            : config->order == MB_HALO_SHUFFLE ? MB_ORDER_SHUFFLE
                                                               : MB_ORDER_FORWARD;
    mb_permutation_fill(halo->tag_order, (uint32_t)config->counts.messages, kind, &random);
    for (uint32_t position = 0; position < halo->sends.count; position++) {
        halo->sends.order[position] = halo->tag_order[position];
    }
}

/* Adds those of the team's peers that are not yet in the list, and returns its new length. */
static int add_peers(const mb_team_t *team, int *peers, int count) {
    for (uint32_t i = 0; i < team->count; i++) {
        int position = 0;
        while (position < count && peers[position] != team->transfers[i].peer) {
            position++;
        }
        if (position == count) {
            peers[count++] = team->transfers[i].peer;
        }
    }
    return count;
}

static void prime_neighbours(const mb_case_t *c, const mb_halo_t *halo) {
    int peers[MOST_NEIGHBOURS];
    int count = add_peers(&halo->sends, peers, add_peers(&halo->receives, peers, 0));
    mb_case_prime(c, peers, count);
}

void mb_halo_prepare(mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    mb_halo_t *halo = c->state;
    if (c->round == 0) {
        prime_neighbours(c, halo); /* not in setup, which may have failed on a neighbour */
    }
    if (c->round == 0 && config->exchange != MB_EXCHANGE_MESSAGES) {
        mb_faces_open(&halo->receives, (mb_exchange_t)config->exchange);
        mb_faces_open(&halo->sends, (mb_exchange_t)config->exchange);
    }
    choose_send_order(c, halo);
    mb_team_assign(&halo->receives);
    mb_team_assign(&halo->sends);
    for (uint32_t i = 0; i < halo->receives.count; i++) {
        const mb_transfer_t *receive = &halo->receives.transfers[i];
        mb_payload_poison(mb_team_payload(&halo->receives, i), halo->receives.size,
                          mb_payload_key(c->round, receive->peer, receive->tag));
        mb_note_progress();
    }
    for (uint32_t i = 0; i < halo->sends.count; i++) {
        mb_payload_fill(mb_team_payload(&halo->sends, i), halo->sends.size,
                        mb_payload_key(c->round, c->rank, halo->sends.transfers[i].tag));
        mb_note_progress();
    }
}

static void sample_counts(mb_case_t *c, const mb_match_counts_t *counts) {
    const mb_halo_config_t *config = c->config;
    const mb_search_counts_t *hits = &counts->searches[MB_POSTED_HIT];
    const mb_search_counts_t *misses = &counts->searches[MB_POSTED_MISS];
    double items = (double)(hits->items + misses->items);
    mb_case_sample(c, MB_HALO_ITEMS, items);
    mb_case_sample(c, MB_HALO_ITEMS_OVER_IDEAL, items / (double)config->counts.messages);
    mb_case_sample(c, MB_HALO_MAX_DEPTH, (double)hits->max_depth);
    mb_case_sample(c, MB_HALO_SEARCH_TIME, (double)(hits->time_ns + misses->time_ns) / 1e3);
    mb_case_sample(c, MB_HALO_POSTED_HITS, (double)mb_histogram_total(&hits->depth_histogram));
    mb_case_sample(c, MB_HALO_POSTED_MISSES, (double)mb_histogram_total(&misses->depth_histogram));
    mb_case_sample(c, MB_HALO_UNEXPECTED_ITEMS,
                   (double)(counts->searches[MB_UNEXPECTED_HIT].items +
                            counts->searches[MB_UNEXPECTED_MISS].items));
    mb_case_sample(c, MB_HALO_OUT_OF_SEQUENCE, (double)counts->out_of_sequence);
    if (strcmp(c->pml, "ob1") != 0) {
        mb_case_set_unavailable(c, MB_HALO_OUT_OF_SEQUENCE, "only pml ob1 reorders arrivals");
    }
    for (int metric = 0; config->exchange == MB_EXCHANGE_NATIVE && mb_halo_metrics[metric].name;
         metric++) {
        if (metric != MB_HALO_EXCHANGE_TIME) {
            mb_case_set_unavailable(c, metric, MB_WHY_NATIVE_IS_UNSEEN);
        }
    }
}

void mb_halo_trial(mb_case_t *c) {
    const mb_halo_config_t *config = c->config;
    mb_halo_t *halo = c->state;
    bool in_turn = config->order != MB_HALO_RACE;

    mb_case_begin_count(c);
    mb_team_start(&halo->receives, in_turn);
    /* Without this first barrier the time would include the slowest rank's preparation. */
    MPI_Barrier(mb_control_comm());

    double started = MPI_Wtime();
    MPI_Barrier(mb_control_comm());
    mb_team_start(&halo->sends, in_turn);
    mb_team_wait(&halo->receives);
    double seconds = MPI_Wtime() - started;

    mb_team_wait(&halo->sends);
    /* Keeps a rank that has finished from checking payloads on a CPU that the others need. */
    MPI_Barrier(mb_control_comm());
    mb_case_end_count(c, &halo->counts);
    mb_case_sample(c, MB_HALO_EXCHANGE_TIME, 1e6 * seconds);
    sample_counts(c, &halo->counts);
    if (config->exchange == MB_EXCHANGE_FINEPOINTS) {
        const char *transport = mb_faces_name_transport(&halo->receives);
        json_object_set_new(c->observed, "transport", json_string(transport));
    }
}

void mb_halo_teardown(mb_case_t *c) {
    mb_halo_t *halo = c->state;
    if (halo != NULL) {
        mb_faces_close(&halo->receives);
        mb_faces_close(&halo->sends);
        mb_team_release(&halo->receives);
        mb_team_release(&halo->sends);
        mb_stencil_release_plan(&halo->plan);
        free(halo->tag_order);
        free(halo->scratch);
        free(halo);
    }
}
