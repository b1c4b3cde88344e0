/*
 * A call trace holds one process's point-to-point calls, as PMPI saw them: a header, and from
 * MB_CALLS_FIRST on an array of records, oldest first. See docs/methods/profiles.md.
 * The driver's profiling/layout.py takes the header's layout from this very text.
 */
#ifndef MB_CALLS_FORMAT_H
#define MB_CALLS_FORMAT_H

#include "trace/format.h"

#define MB_CALLS_MAGIC "MBCALLS\n"

enum { MB_CALLS_VERSION = 1, MB_CALLS_FIRST = 256, MB_CALLS_MAX_COMMUNICATORS = 4096 };

/* A profile's row whose id has this bit goes by the same id on every rank. */
enum { MB_SHARED_ID_BIT = 52 };

/* A stored trace may have the site of only one in so many calls from a language binding. */
enum { MB_SITE_SAMPLING_PERIOD = 64 };

/* At `local_ns`, adding `offset_ns` modulo 2^64 gave rank 0's clock, to within `error_ns`. */
typedef struct {
    uint64_t local_ns, offset_ns, error_ns;
} mb_alignment_t;

/* All times are on the host's monotonic clock. */
typedef struct {
    char magic[8];
    uint32_t version, state; /* an mb_trace_state_t */
    uint64_t job;            /* the same for all ranks of one MPI_COMM_WORLD */
    uint64_t rank, ranks;
    uint64_t count; /* of records */
    uint64_t started_ns;
    uint64_t ended_ns;   /* MPI's end, or the latest record */
    uint64_t stopped_ns; /* when the records stopped early, or 0 */
    uint64_t in_mpi_ns;  /* over the whole run; zero where the process's times have it */
    uint64_t unseen;     /* calls on communicators that have no identity */
    mb_alignment_t at_start, at_end; /* the second is zero until the program finalises */
    char pml[16];                    /* Open MPI's choice, or empty */
} mb_calls_header_t;

/*
 * A send has the time of its call. The other records have the time at which the process last
 * looked at the network, because a message that was sent later cannot be in its queues yet.
 */
typedef enum {
    MB_CALL_FAILED, /* the library refused it */
    MB_CALL_SEND,
    MB_CALL_RECEIVE, /* takes a message or is queued */
    MB_CALL_PROBE,   /* is never queued, and leaves the message unless MB_CALL_TAKES */
    MB_CALL_CANCEL,
    MB_CALL_NEW_COMMUNICATOR,
    MB_CALL_FREE_COMMUNICATOR,
    MB_CALL_NEW_SITE, /* the next site's name follows, in `repeats` bytes padded to whole records */
    MB_CALL_BEGIN_COUNT, /* a benchmark's marks around one trial */
    MB_CALL_END_COUNT,
    MB_CALL_KINDS
} mb_call_kind_t;

/* What becomes known later, such as the match of a wildcard, is written back into the record. */
enum {
    MB_CALL_ANY_SOURCE = 1, /* as it was asked; `envelope` has the match once that is known */
    MB_CALL_ANY_TAG = 2,
    MB_CALL_MISSED = 4,      /* a probe that found nothing, or a receive that was cancelled */
    MB_CALL_TAKES = 8,       /* a matched probe */
    MB_CALL_SITE_DRAWN = 16, /* its site stands for MB_SITE_SAMPLING_PERIOD calls */
    MB_CALL_INTER = 32       /* a new intercommunicator: the remote group is `group` ^ 1 */
};

typedef struct {
    uint64_t time_ns;
    uint8_t kind, flags;
    uint16_t comm; /* the number of its row in the process's profile */
    union {
        struct {
            uint16_t site;    /* counted from 1; 0 is unknown */
            uint16_t repeats; /* further probes like this one that also missed */
        };
        int32_t own_rank; /* in a new communicator */
    };
    union {
        mb_envelope_t envelope; /* of a send, `source` is the target */
        uint64_t group;         /* of a new communicator; all its members have the same */
        uint64_t cancelled;     /* the position of the receive's record */
    };
} mb_call_t;

_Static_assert(sizeof(mb_calls_header_t) <= MB_CALLS_FIRST, "the header must end before records");

/* The PMPI library exports this, and the harness calls it around a trial where it finds it. */
void matchbench_mark_count(bool begins);

static inline uint64_t mb_calls_for_text(uint64_t length) {
    return (length + sizeof(mb_call_t) - 1) / sizeof(mb_call_t);
}

#endif
