/*
 * A channel is one end of a partitioned operation.
 *
 * Meeting  The sender says hello with the user's tag. The receiver makes an offer: where its buffer
 *          is, and which tags the rounds use. It does so at once unless it has to learn who sends.
 * RMA      The receiver posts one receive and sends a go-ahead. The sender puts what is ready, and
 *          ends with an empty message to that receive. If everything is ready before the go-ahead
 *          has come, that message carries the data instead, so MPI finishes the round by itself.
 * Sends    The buffer is cut into a few segments, each sent when all of it is ready.
 *
 * One lock guards everything but the fields that ready calls use, which are atomic or constant.
 */
#ifndef FP_INTERNAL_H
#define FP_INTERNAL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "matchbench/finepoints.h"

#pragma GCC visibility push(hidden)

enum {
    FP_MAX_SEGMENTS = 8,
    FP_GO_TAG = FP_MAX_SEGMENTS,
    FP_TAGS_FOR_EACH = 16,
    FP_CACHE_LINE = 64
};

typedef struct fp_context {
    MPI_Comm user; /* MPI_COMM_NULL once the user has freed it */
    MPI_Comm hellos, offers, rounds;
    MPI_Win window; /* MPI_WIN_NULL where sends are used */
    int ranks, tag_bound;
    int next_tag;
    int channels;
    long spare_regions; /* that may still be attached to the window */
    struct fp_context *next;
} fp_context_t;

typedef struct {
    int64_t bytes;
} fp_hello_t;

typedef struct {
    int64_t elements, element_size;
    int64_t first_tag;
    int64_t segments; /* 0 for RMA */
    int64_t partitions;
    int64_t data_address, flags_address;
} fp_offer_t;

/* The user's buffer, and the plain bytes that travel for it. */
typedef struct {
    char *buffer;
    MPI_Datatype user_type; /* only compared, since the user may free it */
    MPI_Datatype type;      /* our duplicate */
    size_t elements, element_size;
    MPI_Aint extent;
    size_t size;
    char *bytes; /* the buffer itself where the type is contiguous */
} fp_layout_t;

typedef struct {
    uint32_t begin, end; /* elements */
} fp_range_t;

typedef struct {
    /* Shared with ready calls. */
    _Atomic uint64_t *tally; /* calls and elements of this round, in a cache line of its own */
    _Atomic uint64_t *log;   /* a range for each call, once that call has written it */
    atomic_bool *marked;     /* for each of the equal partitions */
    uint32_t threshold;      /* elements that trigger a transfer */
    uint32_t equal_share;    /* elements in a partition, or 0 where they cannot be equal */
    atomic_bool transfer_due;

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
} fp_sender_t;

typedef struct {
    bool has_offered, is_attached, is_open;
    volatile char *flags; /* the sender sets one for each partition that it has put */
    bool *unpacked;
} fp_receiver_t;

typedef enum { FP_INACTIVE, FP_ACTIVE, FP_COMPLETE } fp_state_t;

typedef struct fp_channel {
    fp_context_t *context; /* NULL for FP_Ipsend */
    MPI_Comm comm;
    MPI_Request handle;
    bool sends, rearms;
    int peer, tag;
    uint32_t partitions;
    fp_layout_t layout;
    _Atomic fp_state_t state;
    atomic_int error; /* the ends could not meet, so every round fails */
    bool is_unused;   /* no round has been asked for */

    bool has_met;
    fp_hello_t hello;
    fp_offer_t offer;
    MPI_Request meeting_in, meeting_out;
    MPI_Request transfers[FP_MAX_SEGMENTS + 1];
    long long transfer_count;
    fp_sender_t sender;
    fp_receiver_t receiver;
    struct fp_channel *next; /* in order of initialisation */
} fp_channel_t;

/* context.c */
void fp_start_library(void);
/* With the lock. */
fp_context_t *fp_context_find(MPI_Comm comm);
int fp_raise(MPI_Comm comm, int error);
/* False where the key holds anything but a whole number. An absent key leaves *value alone. */
bool fp_info_get_number(MPI_Info info, const char *key, uint64_t *value);

/* transport.c: collective. MPI_WIN_NULL where puts would not arrive early. */
MPI_Win fp_open_window(MPI_Comm comm, bool even_if_late);
void fp_close_window(MPI_Win *window);

/* layout.c */
int fp_layout_init(fp_layout_t *layout, const void *buffer, MPI_Count elements, MPI_Datatype type);
void fp_layout_release(fp_layout_t *layout);
void fp_layout_pack(const fp_layout_t *layout, fp_range_t range);
void fp_layout_unpack(const fp_layout_t *layout, fp_range_t range);

/* registry.c. Finding takes no lock. */
bool fp_registry_add(fp_channel_t *channel);
void fp_registry_remove(fp_channel_t *channel);
fp_channel_t *fp_registry_find(MPI_Request handle);
fp_channel_t *fp_registry_first(void);

/* progress.c */
void fp_progress_start(void);
void fp_progress_stop(void);
void fp_lock(void);
void fp_unlock(void);
void fp_advance_all(void);
/* Advances the channel now if this thread may and the lock is free. Else another thread will. */
void fp_trigger(fp_channel_t *channel);
/* With the lock: the helper thread, where there can be one, should look at the channels. */
void fp_call_helper(void);
bool fp_may_call_mpi(void);
uint64_t fp_read_clock_ns(void);

/* channel.c: all with the lock */
void fp_channel_start(fp_channel_t *channel);
/* The program asks after the request, which opens the next round of a receive of the paper's. */
void fp_channel_resume(fp_channel_t *channel);
void fp_channel_advance(fp_channel_t *channel);
/* Reports a complete round and ends it. */
int fp_channel_collect(fp_channel_t *channel, MPI_Status *status);
void fp_channel_describe(const fp_channel_t *channel, MPI_Status *status);
bool fp_channel_needs_helper(const fp_channel_t *channel);
bool fp_channel_is_busy(const fp_channel_t *channel);
void fp_channel_destroy(fp_channel_t *channel);
int fp_channel_raise(const fp_channel_t *channel, int error);
bool fp_test_transfers(fp_channel_t *channel);
void fp_withdraw_receive(MPI_Request *request);

/* requests.c: these take the lock themselves */
/* Makes progress. An inactive request is done too. */
bool fp_request_is_done(fp_channel_t *channel);
int fp_request_collect(fp_channel_t *channel, MPI_Request *request, MPI_Status *status);
void fp_pause(unsigned *polls);

/* sender.c and receiver.c: with the lock */
bool fp_sender_init(fp_channel_t *channel, uint64_t aggregate_bytes, uint64_t timeout_us);
void fp_sender_release(fp_channel_t *channel);
void fp_sender_start(fp_channel_t *channel);
void fp_sender_advance(fp_channel_t *channel);
/* Whether it has work that no call of the user's is sure to finish. */
bool fp_sender_needs_helper(const fp_channel_t *channel);
bool fp_receiver_init(fp_channel_t *channel);
void fp_receiver_release(fp_channel_t *channel);
void fp_receiver_start(fp_channel_t *channel);
void fp_receiver_advance(fp_channel_t *channel);
bool fp_receiver_has_partition(fp_channel_t *channel, uint32_t partition);

/* ranges.c: with the lock */
/* Moves what ready calls have logged to `waiting`. Notes an overlap in is_miscounted. */
void fp_ranges_read_log(fp_channel_t *channel);
bool fp_ranges_overlap(const fp_sender_t *sender, fp_range_t range);
/* Sorts `waiting` and joins the ranges that touch. */
void fp_ranges_join_waiting(fp_sender_t *sender);

/* The tally holds the calls above these bits, and the elements in them. */
#define FP_TALLY_SHIFT 40
#define FP_LOGGED ((uint64_t)1 << 63)

static inline uint32_t fp_count_calls(const fp_sender_t *sender) {
    return (uint32_t)(atomic_load(sender->tally) >> FP_TALLY_SHIFT);
}

/* Where part `index` of `parts` near-equal parts begins. Both ends cut their buffers this way. */
static inline size_t fp_cut(size_t total, size_t parts, size_t index) {
    return (size_t)((uint64_t)total * index / parts);
}

/* The part that holds that position. */
static inline size_t fp_find_part(size_t total, size_t parts, size_t position) {
    return (size_t)((((uint64_t)position + 1) * parts - 1) / total);
}

#pragma GCC visibility pop

#endif
