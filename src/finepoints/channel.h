/*
 * A channel is one end of a partitioned operation.
 *
 * Meeting  The sender says hello. The receiver makes an offer: where its buffer is, and which tags
 *          the rounds use. It does so at once unless it has to learn who sends.
 * RMA      The receiver posts one receive and sends a go-ahead. The sender puts what is ready, and
 *          ends with an empty message to that receive. If everything is ready before the go-ahead
 *          has come, that message carries the data instead.
 * Sends    The buffer is cut into a few segments, each sent when all of it is ready.
 * Copies   If everything is ready before even the offer has come, a copy of the buffer is sent.
 *
 * So once the last ready call has been served, MPI finishes a round by itself, in any call.
 *
 * One lock guards everything but the fields that ready calls use, which are atomic or constant.
 */
#ifndef FP_CHANNEL_H
#define FP_CHANNEL_H

#include "finepoints/layout.h"
#include "finepoints/wire.h"

#pragma GCC visibility push(hidden)

/*
 * The first copy completes its round at once, because the receiver may be in a call that waits for
 * this sender. The second round waits for the offer, so there is never a third copy.
 */
enum { FP_MAX_SEGMENTS = 8, FP_ROUNDS_THAT_MAY_BE_COPIED = 2 };
enum { FP_GO_TAG = (FP_ROUNDS_THAT_MAY_BE_COPIED + 1) * FP_MAX_SEGMENTS };

/* A hello or an offer. */
typedef struct {
    uint64_t comm_id;
    uint64_t serial;   /* which, unlike its tags, no later request of its author has */
    int32_t rank, tag; /* of its author, in the user's communicator */
    int32_t is_offer;
    int32_t first_tag; /* of a hello: for the copies */
    int64_t elements, element_size;
    /* Only in an offer. */
    int64_t segments; /* 0 for RMA */
    int64_t partitions;
    int64_t data_address, flags_address;
} fp_greeting_t;

typedef struct {
    /* Shared with ready calls. */
    _Atomic uint64_t *tally; /* calls and elements of this round, in a cache line of its own */
    _Atomic uint64_t *log;   /* a range for each call, once that call has written it */
    atomic_bool *marked;     /* for each of the equal partitions */
    uint32_t threshold;      /* elements that trigger a transfer */
    uint32_t equal_share;    /* elements in a partition, or 0 where they cannot be equal */
    atomic_bool transfer_due, is_in_line;
    struct fp_channel *next_in_line; /* of those that ready calls have left to the lock's holder */

    uint32_t logged; /* entries of the log that have been read */
    fp_range_t *waiting;
    uint32_t waiting_count;
    fp_range_t *covered; /* ascending, and merged where they touch */
    uint32_t covered_count;
    uint64_t timeout_ns, waiting_since_ns;
    uint32_t *missing_bytes; /* for each of the receiver's partitions, or each segment */
    uint32_t cells;
    bool is_open; /* this round has been set up with the receiver's offer */
    bool has_sent_all;
    bool is_miscounted; /* the calls overlapped, or left a gap */
    MPI_Request go;
    uint64_t go_serial;
    uint64_t go_aheads; /* received so far; the nth is for the nth round */
} fp_sender_t;

typedef struct {
    bool has_offered, is_attached, is_open;
    bool is_copy;         /* this round comes as one */
    volatile char *flags; /* the sender sets one for each partition that it has put */
    bool *unpacked;
} fp_receiver_t;

typedef enum { FP_INACTIVE, FP_ACTIVE, FP_COMPLETE } fp_state_t;

typedef struct fp_channel {
    fp_comm_t *comm;    /* NULL for FP_Ipsend */
    MPI_Comm user_comm; /* only for FP_Ipsend */
    MPI_Request handle;
    bool sends, rearms;
    int peer, tag; /* as the user knows them */
    int peer_on_wire;
    uint32_t partitions;
    fp_layout_t layout;
    _Atomic fp_state_t state;
    uint64_t round;   /* from 1 */
    atomic_int error; /* the ends could not meet, so every round fails */
    bool is_unused;   /* no round has been asked for */

    bool has_met;
    bool is_freed; /* by the user, before it met. It stays, so that later ends pair up rightly. */
    fp_greeting_t own, theirs;
    MPI_Request transfers[FP_MAX_SEGMENTS + 1]; /* the last is the receiver's go-ahead */
    long long transfer_count;
    fp_sender_t sender;
    fp_receiver_t receiver;
    bool is_watched;
    TAILQ_ENTRY(fp_channel) among_watched, among_all;
} fp_channel_t;

/* A round that may be copied has tags of its own, or its receives could take the next round. */
static inline int fp_find_round_tag(const fp_channel_t *channel, const fp_greeting_t *offer) {
    uint64_t set = channel->round <= FP_ROUNDS_THAT_MAY_BE_COPIED ? channel->round : 0;
    return offer->first_tag + (int)set * FP_MAX_SEGMENTS;
}

static inline int fp_find_copy_tag(const fp_channel_t *channel, const fp_greeting_t *hello) {
    return hello->first_tag + (int)channel->round;
}

static inline bool fp_test_transfers(fp_channel_t *channel) {
    int done;
    MPI_Status statuses[FP_MAX_SEGMENTS + 1];
    fp_onward.Testall(FP_MAX_SEGMENTS + 1, channel->transfers, &done, statuses);
    return done;
}

#pragma GCC visibility pop

#endif
