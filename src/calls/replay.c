/*
 * A message is on its way from the time of its send until its target next looks at the network.
 * Nothing can change the target's queues in between, so it is delivered only when the target's next
 * record comes up. MPI's ordering rules then decide what it matches, and the model what that costs.
 */
#include "calls/replay.h"

#include <stdlib.h>

#include "calls/memory.h"

typedef struct item {
    mb_entry_t entry;
    uint64_t key;     /* of a message: its endpoint's. Of a receive to be cancelled: its own. */
    uint64_t sent_ns; /* of a message */
    struct item *next;
} item_t;

typedef struct {
    item_t *first, *last;
} line_t;

typedef struct {
    mb_place_t place;
    mb_matcher_t *matcher; /* NULL until its process has made the communicator */
    line_t early;          /* the messages that were sent to it before that */
    uint64_t peers_group;
    int32_t own_rank;
    uint16_t row;
    size_t cancelled_receives; /* that are still queued */
} endpoint_t;

typedef struct {
    line_t on_the_way;
    endpoint_t **endpoints; /* by row */
    uint32_t *sites;        /* from the trace's own numbers, less 1, to the tally's */
    size_t endpoint_capacity, site_count, site_capacity;
} process_t;

typedef struct {
    process_t *processes;
    mb_map_t *endpoints;
    mb_map_t *to_be_cancelled; /* receives that are queued, but match nothing */
    mb_queues_t *queues;
    mb_tally_t *tally;
    char text[UINT16_MAX + 2 * sizeof(mb_call_t)];
} replay_t;

static const mb_match_engine_t *const RULES = &mb_match_auto;

static void join(line_t *line, item_t *item) {
    item->next = NULL;
    *(line->first == NULL ? &line->first : &line->last->next) = item;
    line->last = item;
}

static item_t *leave(line_t *line) {
    item_t *item = line->first;
    line->first = item->next;
    return item;
}

static item_t *keep(mb_entry_t entry) {
    item_t *item = mb_insist(malloc(sizeof *item));
    *item = (item_t){entry};
    return item;
}

static void search(replay_t *replay, mb_queue_id_t queue, const mb_entry_t *searcher,
                   const item_t *found, uint64_t times) {
    const endpoint_t *endpoint = (const endpoint_t *)searcher->place;
    mb_search_t result =
        mb_queues_search(replay->queues, queue, searcher, found == NULL ? NULL : &found->entry);
    mb_tally_add(replay->tally, queue, searcher, endpoint->row, &result, times);
}

static void arrive(replay_t *replay, item_t *message) {
    endpoint_t *endpoint = mb_map_find(replay->endpoints, message->key);
    if (endpoint == NULL || endpoint->matcher == NULL) { /* it has been freed */
        replay->tally->never_received++;
        free(message);
        return;
    }
    uint32_t depth;
    message->entry.place = &endpoint->place;
    item_t *receive = RULES->prq_take(endpoint->matcher, message->entry.envelope, &depth);
    search(replay, MB_QUEUE_POSTED, &message->entry, receive, 1);
    if (receive == NULL) {
        mb_insist(RULES->umq_append(endpoint->matcher, message->entry.envelope, message));
        mb_queues_add(replay->queues, MB_QUEUE_UNEXPECTED, &message->entry);
    } else {
        mb_queues_remove(replay->queues, MB_QUEUE_POSTED, &receive->entry);
        free(receive);
        free(message);
    }
}

/* A probe that missed shows that what it asked for had not arrived yet, whatever the clocks say. */
static void deliver(replay_t *replay, process_t *process, uint64_t until_ns,
                    const mb_entry_t *missed) {
    for (line_t *line = &process->on_the_way; line->first != NULL;) {
        const item_t *next = line->first;
        if (next->sent_ns > until_ns ||
            (missed != NULL && next->key == missed->place->key &&
             mb_match_accepts(missed->envelope, next->entry.envelope))) {
            return;
        }
        arrive(replay, leave(line));
    }
}

static endpoint_t *find_endpoint(replay_t *replay, uint64_t group, int32_t rank) {
    uint64_t key = mb_key_with(group, (uint32_t)rank);
    endpoint_t *endpoint = mb_map_find(replay->endpoints, key);
    if (endpoint == NULL) {
        endpoint = mb_allocate(1, sizeof *endpoint);
        endpoint->place.key = key;
        mb_map_insert(replay->endpoints, key, endpoint);
    }
    return endpoint;
}

static void send(replay_t *replay, const endpoint_t *from, mb_entry_t entry, uint64_t time_ns) {
    endpoint_t *target = find_endpoint(replay, from->peers_group, entry.envelope.source);
    item_t *message = keep(entry);
    message->entry.envelope.source = from->own_rank;
    message->entry.flags &= MB_CALL_SITE_DRAWN;
    message->key = target->place.key;
    message->sent_ns = time_ns;
    replay->tally->messages++;
    if (target == from) {
        arrive(replay, message);
    } else if (target->matcher == NULL) {
        join(&target->early, message);
    } else {
        join(&replay->processes[target->place.rank].on_the_way, message);
    }
}

/* Gives whether there was a message. */
static bool look_for_message(replay_t *replay, const mb_entry_t *entry, bool takes) {
    mb_matcher_t *matcher = ((endpoint_t *)entry->place)->matcher;
    uint32_t depth;
    mb_match_entry_t *found = RULES->umq_find(matcher, entry->envelope, &depth);
    item_t *message = found == NULL ? NULL : found->item;
    search(replay, MB_QUEUE_UNEXPECTED, entry, message, 1);
    if (message != NULL && takes) {
        RULES->umq_remove(matcher, found);
        mb_queues_remove(replay->queues, MB_QUEUE_UNEXPECTED, &message->entry);
        free(message);
    }
    return found != NULL;
}

static void post(replay_t *replay, endpoint_t *endpoint, mb_entry_t entry) {
    item_t *receive = keep(entry);
    mb_insist(RULES->prq_append(endpoint->matcher, entry.envelope, receive));
    mb_queues_add(replay->queues, MB_QUEUE_POSTED, &receive->entry);
}

static void receive(replay_t *replay, endpoint_t *endpoint, mb_entry_t entry, uint64_t position) {
    if (!(entry.flags & MB_CALL_MISSED)) {
        if (!look_for_message(replay, &entry, true)) {
            post(replay, endpoint, entry);
        }
        return;
    }
    entry.flags &= (uint8_t)~MB_CALL_MISSED;
    search(replay, MB_QUEUE_UNEXPECTED, &entry, NULL, 1);
    item_t *doomed = keep(entry);
    doomed->key = mb_key_with(endpoint->place.rank, position);
    mb_map_insert(replay->to_be_cancelled, doomed->key, doomed);
    mb_queues_add(replay->queues, MB_QUEUE_POSTED, &doomed->entry);
    endpoint->cancelled_receives++;
}

/* A cancel that came too late has left its receive an ordinary one. */
static void cancel(replay_t *replay, size_t rank, uint64_t position) {
    item_t *doomed = mb_map_take(replay->to_be_cancelled, mb_key_with(rank, position));
    if (doomed != NULL) {
        ((endpoint_t *)doomed->entry.place)->cancelled_receives--;
        mb_queues_remove(replay->queues, MB_QUEUE_POSTED, &doomed->entry);
        free(doomed);
    }
}

static void probe(replay_t *replay, endpoint_t *endpoint, mb_entry_t entry, uint64_t repeats) {
    bool takes = entry.flags & MB_CALL_TAKES;
    if (entry.flags & MB_CALL_MISSED) {
        search(replay, MB_QUEUE_UNEXPECTED, &entry, NULL, 1 + repeats);
    } else if (!look_for_message(replay, &entry, takes)) {
        replay->tally->found_too_soon++;
        if (takes) {
            post(replay, endpoint, entry); /* so that the message is not left over when it comes */
        }
    }
}

static bool make_communicator(replay_t *replay, size_t rank, const mb_call_t *call) {
    process_t *process = &replay->processes[rank];
    endpoint_t *endpoint = find_endpoint(replay, call->group, call->own_rank);
    if (endpoint->matcher != NULL || process->endpoints[call->comm] != NULL || call->own_rank < 0) {
        return false;
    }
    endpoint->matcher = mb_insist(RULES->create(&(mb_match_config_t){MB_MATCH_DEFAULT_BINS}));
    endpoint->place.rank = rank;
    endpoint->peers_group = call->flags & MB_CALL_INTER ? call->group ^ 1 : call->group;
    endpoint->own_rank = call->own_rank;
    endpoint->row = call->comm;
    process->endpoints[call->comm] = endpoint;
    while (endpoint->early.first != NULL) {
        join(&process->on_the_way, leave(&endpoint->early));
    }
    return true;
}

static void drop_receive(mb_match_entry_t *entry, void *context) {
    mb_queues_remove(((replay_t *)context)->queues, MB_QUEUE_POSTED, entry->item);
    free(entry->item);
}

static void drop_message(mb_match_entry_t *entry, void *context) {
    replay_t *replay = context;
    replay->tally->never_received++;
    mb_queues_remove(replay->queues, MB_QUEUE_UNEXPECTED, entry->item);
    free(entry->item);
}

static void free_endpoint(replay_t *replay, endpoint_t *endpoint) {
    if (endpoint->matcher != NULL) {
        RULES->foreach(endpoint->matcher, MB_QUEUE_POSTED, drop_receive, replay);
        RULES->foreach(endpoint->matcher, MB_QUEUE_UNEXPECTED, drop_message, replay);
        RULES->destroy(endpoint->matcher);
    }
    while (endpoint->early.first != NULL) {
        replay->tally->never_received++;
        free(leave(&endpoint->early));
    }
    mb_map_take(replay->endpoints, endpoint->place.key);
    free(endpoint->place.peers);
    free(endpoint);
}

static bool is_valid(const process_t *process, const mb_call_t *call) {
    bool is_known = call->kind == MB_CALL_SEND ||
                    (call->kind == MB_CALL_PROBE && !(call->flags & MB_CALL_MISSED));
    int32_t least = is_known ? 0 : MB_MATCH_ANY;
    return call->site <= process->site_count && call->envelope.source >= least &&
           call->envelope.tag >= least;
}

static bool transfer(replay_t *replay, endpoint_t *endpoint, const mb_call_t *call,
                     uint64_t position) {
    process_t *process = &replay->processes[endpoint->place.rank];
    if (!is_valid(process, call)) {
        return false;
    }
    mb_entry_t entry = {&endpoint->place, call->envelope, call->flags,
                        call->site == 0 ? 0 : process->sites[call->site - 1]};
    if (call->kind == MB_CALL_SEND) {
        send(replay, endpoint, entry, call->time_ns);
        return true;
    }
    bool is_miss = call->flags & MB_CALL_MISSED;
    deliver(replay, process, call->time_ns, is_miss ? &entry : NULL);
    if (call->kind == MB_CALL_RECEIVE) {
        receive(replay, endpoint, entry, position);
    } else {
        probe(replay, endpoint, entry, call->repeats);
    }
    return true;
}

/* Gives false for a record that no program can have written. */
static bool apply(replay_t *replay, size_t rank, const mb_call_t *call, uint64_t position) {
    process_t *process = &replay->processes[rank];
    process->endpoints =
        mb_grow(process->endpoints, &process->endpoint_capacity, call->comm, sizeof(endpoint_t *));
    endpoint_t *endpoint = process->endpoints[call->comm];
    switch (call->kind) {
    case MB_CALL_FAILED:
        return true;
    case MB_CALL_NEW_COMMUNICATOR:
        return make_communicator(replay, rank, call);
    case MB_CALL_FREE_COMMUNICATOR:
        if (endpoint == NULL || endpoint->cancelled_receives > 0) {
            return false;
        }
        deliver(replay, process, call->time_ns, NULL);
        process->endpoints[call->comm] = NULL;
        free_endpoint(replay, endpoint);
        return true;
    case MB_CALL_CANCEL:
        deliver(replay, process, call->time_ns, NULL);
        cancel(replay, rank, call->cancelled);
        return true;
    case MB_CALL_BEGIN_COUNT:
    case MB_CALL_END_COUNT:
        deliver(replay, process, call->time_ns, NULL);
        mb_tally_mark(replay->tally, rank, call->kind == MB_CALL_BEGIN_COUNT);
        return true;
    default:
        return endpoint != NULL && transfer(replay, endpoint, call, position);
    }
}

static mb_status_t add_site(replay_t *replay, process_t *process, mb_merged_trace_t *trace,
                            mb_error_t *error) {
    MB_TRY(mb_calls_read_text(&trace->reader, trace->next.repeats, replay->text, error));
    process->sites = mb_grow(process->sites, &process->site_capacity, process->site_count,
                             sizeof *process->sites);
    process->sites[process->site_count++] = mb_tally_number_site(replay->tally, replay->text);
    return MB_OK;
}

static mb_status_t apply_all(replay_t *replay, mb_merge_t *merge, mb_error_t *error) {
    for (mb_merged_trace_t *trace; (trace = mb_merge_peek(merge)) != NULL;) {
        size_t rank = trace->reader.header.rank;
        if (trace->next.kind == MB_CALL_NEW_SITE) {
            MB_TRY(add_site(replay, &replay->processes[rank], trace, error));
        } else if (!apply(replay, rank, &trace->next, trace->reader.position - 1)) {
            return mb_calls_refuse(&trace->reader, error);
        }
        MB_TRY(mb_merge_advance(merge, error));
    }
    return MB_OK;
}

static void free_visited_endpoint(mb_match_entry_t *entry, void *replay) {
    free_endpoint(replay, entry->item);
}

mb_status_t mb_calls_replay(mb_merge_t *merge, const mb_model_t *model, mb_tally_t *tally,
                            mb_error_t *error) {
    replay_t *replay = mb_allocate(1, sizeof *replay);
    replay->processes = mb_allocate(merge->count, sizeof *replay->processes);
    replay->endpoints = mb_insist(mb_map_create());
    replay->to_be_cancelled = mb_insist(mb_map_create());
    replay->queues = mb_queues_create(model);
    replay->tally = tally;
    mb_status_t status = apply_all(replay, merge, error);

    for (size_t rank = 0; rank < merge->count; rank++) {
        deliver(replay, &replay->processes[rank], UINT64_MAX, NULL);
        free(replay->processes[rank].endpoints);
        free(replay->processes[rank].sites);
    }
    mb_map_visit(replay->endpoints, free_visited_endpoint, replay);
    mb_map_destroy(replay->endpoints);
    mb_map_release(replay->to_be_cancelled, free);
    mb_queues_destroy(replay->queues);
    free(replay->processes);
    free(replay);
    return status;
}
