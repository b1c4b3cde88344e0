#include "finepoints/meeting.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "finepoints/receiver.h"
#include "finepoints/registry.h"
#include "finepoints/rounds.h"
#include "finepoints/sender.h"

/* It has no padding, so it can be compared as bytes. */
typedef struct {
    uint64_t comm_id;
    int32_t peer, tag; /* a receive's may be wildcards */
    int64_t is_senders;
} address_t;

/* A channel that waits for a greeting, or a greeting that waits for a channel. */
typedef struct fp_visitor {
    TAILQ_ENTRY(fp_visitor) at_door, among_hellos;
    uint64_t number; /* in order of arrival */
    fp_channel_t *channel;
    fp_greeting_t greeting;
    int peer_on_wire;
} visitor_t;

/* Those that wait at one address, oldest first. All are channels, or all are greetings. */
typedef struct {
    address_t address;
    TAILQ_HEAD(, fp_visitor) line;
} door_t;

static uint64_t visitors_so_far;
static int unoffered_receives;

static int compare_addresses(const void *left, const void *right) {
    return memcmp(left, right, sizeof(address_t));
}

static address_t find_address(const fp_greeting_t *greeting) {
    return (address_t){greeting->comm_id, greeting->rank, greeting->tag, greeting->is_offer};
}

static door_t *find_door(const fp_wire_t *wire, address_t address) {
    door_t **found = tfind(&address, &wire->doors, compare_addresses);
    return found == NULL ? NULL : *found;
}

static bool is_hello(const visitor_t *visitor) {
    return visitor->channel == NULL && !visitor->greeting.is_offer;
}

static bool join_line(fp_wire_t *wire, address_t address, visitor_t newcomer) {
    visitor_t *visitor = malloc(sizeof *visitor);
    door_t *door = find_door(wire, address);
    if (visitor != NULL && door == NULL && (door = malloc(sizeof *door)) != NULL) {
        door->address = address;
        TAILQ_INIT(&door->line);
        if (tsearch(door, &wire->doors, compare_addresses) == NULL) {
            free(door);
            door = NULL;
        }
    }
    if (visitor == NULL || door == NULL) {
        free(visitor);
        return false;
    }
    *visitor = newcomer;
    visitor->number = visitors_so_far++;
    TAILQ_INSERT_TAIL(&door->line, visitor, at_door);
    if (is_hello(visitor)) {
        TAILQ_INSERT_TAIL(&wire->unclaimed_hellos, visitor, among_hellos);
    }
    wire->unmet_channels += visitor->channel != NULL;
    return true;
}

static visitor_t take_first(fp_wire_t *wire, door_t *door) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that a removal changes the head */
    visitor_t *first = TAILQ_FIRST(&door->line), taken = *first;
    TAILQ_REMOVE(&door->line, first, at_door);
    if (is_hello(first)) {
        TAILQ_REMOVE(&wire->unclaimed_hellos, first, among_hellos);
    }
    wire->unmet_channels -= first->channel != NULL;
    free(first);
    if (TAILQ_EMPTY(&door->line)) {
        tdelete(door, &wire->doors, compare_addresses);
        free(door);
    }
    return taken;
}

/* The peer would wait for ever, so there is no way on. */
static void require_memory(const fp_wire_t *wire, bool has_it) {
    fp_raise(wire->control, has_it ? MPI_SUCCESS : MPI_ERR_NO_MEM);
}

static void greet(fp_channel_t *channel) {
    fp_wire_t *wire = channel->comm->wire;
    channel->own.tag = channel->tag;
    require_memory(wire, fp_wire_post(wire, channel->peer_on_wire, FP_GREETING_TAG, &channel->own,
                                      sizeof channel->own));
}

static void count_unoffered(const fp_channel_t *channel, int change) {
    channel->comm->unoffered_receives += change;
    unoffered_receives += change;
}

static void make_offer(fp_channel_t *channel) {
    if (!channel->is_freed) {
        fp_receiver_prepare_offer(channel);
    }
    channel->receiver.has_offered = true;
    count_unoffered(channel, -1);
    greet(channel);
}

static void free_channel(fp_channel_t *channel) {
    if (channel->comm != NULL) {
        fp_comm_release(channel->comm);
    }
    free(channel);
}

static void meet(fp_channel_t *channel, const visitor_t *other) {
    const fp_greeting_t *theirs = &other->greeting, *own = &channel->own;
    channel->has_met = true;
    channel->theirs = *theirs;
    channel->peer = theirs->rank;
    channel->tag = theirs->tag;
    channel->peer_on_wire = other->peer_on_wire;
    if (!channel->sends && !channel->receiver.has_offered) {
        make_offer(channel);
    }
    if (channel->is_freed) {
        free_channel(channel);
        return;
    }
    if (theirs->elements * theirs->element_size != own->elements * own->element_size) {
        channel->error = MPI_ERR_TRUNCATE;
    } else if (channel->sends) {
        fp_sender_meet(channel);
    }
    fp_channel_advance(channel);
}

static bool has_wildcard(const fp_channel_t *channel) {
    return channel->peer == MPI_ANY_SOURCE || channel->tag == MPI_ANY_TAG;
}

/* Where the oldest greeting that this channel accepts is waiting, or NULL. */
static door_t *find_greeting(const fp_wire_t *wire, const fp_channel_t *channel, address_t own) {
    if (!has_wildcard(channel)) {
        door_t *door = find_door(wire, own);
        return door != NULL && TAILQ_FIRST(&door->line)->channel == NULL ? door : NULL;
    }
    const visitor_t *hello;
    TAILQ_FOREACH(hello, &wire->unclaimed_hellos, among_hellos) {
        address_t theirs = find_address(&hello->greeting);
        if (theirs.comm_id == own.comm_id &&
            (own.peer == MPI_ANY_SOURCE || own.peer == theirs.peer) &&
            (own.tag == MPI_ANY_TAG || own.tag == theirs.tag)) {
            return find_door(wire, theirs);
        }
    }
    return NULL;
}

bool fp_meeting_enter(fp_channel_t *channel) {
    fp_wire_t *wire = channel->comm->wire;
    address_t address = {channel->comm->id, channel->peer, channel->tag, channel->sends};
    door_t *door = find_greeting(wire, channel, address);
    if (door == NULL && !join_line(wire, address, (visitor_t){.channel = channel})) {
        return false;
    }
    if (channel->sends) {
        greet(channel);
    } else {
        /* Senders take offers in order, so none may overtake that of an earlier wildcard. */
        bool must_wait = has_wildcard(channel) || channel->comm->unoffered_receives > 0;
        count_unoffered(channel, 1);
        if (!must_wait) {
            make_offer(channel);
        }
    }
    if (door != NULL) {
        visitor_t other = take_first(wire, door);
        meet(channel, &other);
    }
    return true;
}

/* Where the oldest channel that accepts this greeting is waiting, or NULL. */
static door_t *find_channel(const fp_wire_t *wire, address_t exact) {
    door_t *best = NULL;
    for (int wildcards = 0; wildcards < (exact.is_senders ? 1 : 4); wildcards++) {
        address_t address = exact;
        address.peer = wildcards & 1 ? MPI_ANY_SOURCE : exact.peer;
        address.tag = wildcards & 2 ? MPI_ANY_TAG : exact.tag;
        door_t *door = find_door(wire, address);
        const visitor_t *first = door == NULL ? NULL : TAILQ_FIRST(&door->line);
        if (first != NULL && first->channel != NULL &&
            (best == NULL || first->number < TAILQ_FIRST(&best->line)->number)) {
            best = door;
        }
    }
    return best;
}

/* A probe that misses may itself have brought a message in, so it takes two to show an end. */
void fp_meeting_poll(fp_wire_t *wire) {
    fp_wire_tidy(wire);
    for (int misses = 0; misses < 2 && wire->unmet_channels > 0;) {
        int found;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, FP_GREETING_TAG, wire->control, &found, &status);
        misses = found ? 0 : misses + 1;
        if (!found) {
            continue;
        }
        visitor_t other = {.peer_on_wire = status.MPI_SOURCE};
        MPI_Recv(&other.greeting, sizeof other.greeting, MPI_CHAR, status.MPI_SOURCE,
                 FP_GREETING_TAG, wire->control, MPI_STATUS_IGNORE);
        door_t *door = find_channel(wire, find_address(&other.greeting));
        if (door != NULL) {
            meet(take_first(wire, door).channel, &other);
        } else {
            require_memory(wire, join_line(wire, find_address(&other.greeting), other));
        }
    }
}

bool fp_meeting_owes_offers(void) {
    return unoffered_receives > 0;
}

void fp_meeting_dispose(fp_channel_t *channel) {
    fp_registry_remove(channel);
    fp_channel_release(channel);
    channel->is_freed = true;
    if (channel->has_met) {
        free_channel(channel);
    }
}

void fp_meeting_clear(fp_wire_t *wire) {
    while (wire->doors != NULL) {
        fp_channel_t *channel = take_first(wire, *(door_t **)wire->doors).channel;
        if (channel != NULL && !channel->sends && !channel->receiver.has_offered) {
            count_unoffered(channel, -1);
        }
        if (channel != NULL) {
            free_channel(channel);
        }
    }
}
