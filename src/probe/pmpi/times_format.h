/*
 * A process's times: a header, and then chunks. A chunk belongs to one thread and holds records of
 * one kind, so threads write to no common cache line. The file grows with the number of places that
 * the program visits, and not with the length of its run.
 *
 * The driver's profiling/layout.py takes the layout from this very text, so keep the structures and
 * constants to the plain C that it describes. A change needs a new version.
 */
#ifndef MB_PROBE_PMPI_TIMES_FORMAT_H
#define MB_PROBE_PMPI_TIMES_FORMAT_H

#include "matchbench/counters.h"

#define MB_TIMES_MAGIC "MBTIMES\n"
#define MB_THREAD_LEVEL_NAMES                                                                      \
    { "single", "funneled", "serialized", "multiple" }
#define MB_LANGUAGE_NAMES                                                                          \
    { "c", "fortran", "python" }

enum { MB_TIMES_VERSION = 1, MB_TIMES_CHUNK = 2048, MB_MOMENT_SHIFT = 20 };

typedef enum { MB_LANGUAGE_C, MB_LANGUAGE_FORTRAN, MB_LANGUAGE_PYTHON } mb_language_t;

/* A tick is one step of the kernel's clock, at which a running thread is sampled. */
typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t chunks; /* that follow this header, which takes the room of one */
    uint64_t tick_ns;
    uint64_t started_tick_ns;          /* MPI's start, on the coarse clock that moves by ticks */
    uint64_t inside_ticks;             /* at which at least one thread was inside MPI */
    uint64_t lost_records;             /* for which the disk had no room */
    uint64_t threads;                  /* that have called MPI */
    uint64_t peak_resident_bytes;      /* zero until the end */
    uint32_t level_asked, level_given; /* positions in MB_THREAD_LEVEL_NAMES */
    char pml[16];                      /* Open MPI's choice, or empty */
    uint64_t wall_offset_ns;           /* the time of day less the monotonic clock */
    uint64_t alive_ns;                 /* its latest sign of life, on the monotonic clock */
    uint64_t has_exited;               /* by its own choice, whether or not it had ended MPI */
} mb_times_header_t;

typedef enum {
    MB_RECORD_THREAD,
    MB_RECORD_SITE,
    MB_RECORD_SAMPLE,
    MB_RECORD_USE,
    MB_RECORD_TRAFFIC,
    MB_RECORD_PATH,
    MB_RECORD_REQUEST,
    MB_RECORD_GROUP,
    MB_RECORD_CARD,
    MB_RECORD_KINDS
} mb_record_kind_t;

/* Its records follow it. */
typedef struct {
    uint32_t kind, count;
} mb_chunk_t;

typedef enum {
    MB_REQUEST_NONE,
    MB_REQUEST_SEND,
    MB_REQUEST_RECEIVE,
    MB_REQUEST_PROBE,
    MB_REQUEST_COLLECTIVE
} mb_request_kind_t;

/* In place of a rank or a tag. The last also stands for the peers that a thread has no room for. */
enum { MB_ANY = 2147483646, MB_OTHER_TARGETS = 2147483647 };

/* An operation that has begun and not ended, with or without a request of MPI's. */
typedef struct {
    uint64_t handle; /* of that request */
    uint64_t group;  /* the identity of its communicator, or zero */
    uint32_t peer;   /* a rank of the job */
    uint32_t tag;    /* or a collective's number on that communicator */
    uint32_t site;
    uint32_t kind;
} mb_request_record_t;

enum { MB_MOST_AWAITED = 32 };

/* Where a thread stands, which is all that is known of it if the process is killed. */
typedef struct {
    uint64_t site;            /* of a call that is not yet in its site's times, or zero */
    uint64_t entered_tick_ns; /* on the coarse clock */
    uint64_t latest_site;     /* whether or not that call has returned */
    uint64_t calls, advances; /* the second leaves out the polls that found nothing */
    /* When the watcher last saw those two change, and its longest wait for an advance. */
    uint64_t called_ns, advanced_ns, longest_pause_ns;
    uint64_t open_receives, most_open_receives;
    uint64_t open_bytes, bytes_of_most; /* the room in those receives' buffers */
    /* What its latest calls of each sort were for. */
    mb_request_record_t sending, receiving, joining;
    uint64_t awaited_count, awaited[MB_MOST_AWAITED];
} mb_thread_record_t;

/* One thread's calls of one function from one place. */
typedef struct {
    uint64_t calls, bytes;
    /* Of a collective: the sum of its calls' times since MPI's start, less MB_MOMENT_SHIFT bits. */
    uint64_t moments;
    uint64_t timed_ns;    /* of the calls that were timed exactly */
    uint64_t timed_ticks; /* that passed in those */
    uint64_t other_ticks; /* that passed in the others, and stand for their time */
    /* Of all those ticks, the ones with no sample. In the rest another process had the CPU. */
    uint64_t asleep_ticks, long_asleep_ticks; /* on a lock; and waiting for anything else */
    uint64_t unseen_ticks;                    /* the sampler's signal could not arrive */
    uint64_t open_receives, most_open_receives;
    uint64_t file;   /* the caller's build, or a hash of a Python file's name; zero if unknown */
    uint64_t offset; /* as addr2line takes it, or the Python line */
    uint32_t number; /* counted from 1 in the process */
    uint32_t language;
    char function[40];
} mb_site_record_t;

enum {
    MB_SAMPLE_TOGETHER = 1, /* another thread was inside MPI too */
    MB_SAMPLE_MAY_WAIT = 2, /* the call polls or waits for other ranks */
    MB_SAMPLE_LONG_WAIT = 4 /* and had been waiting for a while */
};

/* How often a thread was found at one instruction, during the calls of one site. */
typedef struct {
    uint64_t file; /* its build; zero if unknown */
    uint32_t offset, site, flags, count;
} mb_sample_record_t;

/*
 * A count that only rises. Its marks tell when it passed some of its values: see marks_format.h.
 */
typedef struct {
    uint64_t count;
    uint64_t next_mark; /* at this count */
    uint64_t number;    /* in the process, from its first mark on */
} mb_curve_t;

/* One thread's use of one communicator. */
typedef struct {
    uint64_t row; /* in the process's counts */
    uint64_t receives, probes, any_source, any_tag;
    uint64_t open_receives, most_open_receives;
    uint64_t bytes;
    uint64_t samples, shared_samples; /* the second with another thread inside on this one */
    mb_histogram_t sizes;
    /* The collectives in which a rank can run ahead, and how many of each it was the root of. */
    uint64_t row_id;
    mb_curve_t to_root, from_root;
    uint64_t to_self, from_self;
    uint64_t rooted_in_a_row, most_rooted_in_a_row; /* with none between that keeps ranks in step */
} mb_use_record_t;

/* A thread lists so many peers, and adds up the rest under MB_OTHER_TARGETS. */
enum { MB_MOST_TARGETS = 256, MB_RECENT_SENDS = 4 };

/*
 * Sums over envelopes, each taken as one number. Where a sender's and its receiver's differ, the
 * difference tells which messages were never received.
 */
typedef struct {
    uint64_t plain, squared;
} mb_envelope_sums_t;

typedef struct {
    uint64_t envelope, site;
} mb_recent_send_t;

/*
 * One thread's messages to and from one rank of its job. A receive for any source is posted under
 * MB_ANY, and counts for its real source too once it has completed.
 */
typedef struct {
    uint64_t target;
    mb_curve_t sent, posted, completed, withdrawn;
    uint64_t bytes;           /* that it sent */
    uint64_t most_unanswered; /* by which `sent` has been ahead of `completed` */
    mb_envelope_sums_t sent_sums, completed_sums;
    mb_recent_send_t recent[MB_RECENT_SENDS]; /* by the count before each, round and round */
} mb_traffic_record_t;

enum { MB_RECENT_COLLECTIVES = 8 };

typedef struct {
    uint32_t site, root; /* MB_ANY where it has none */
} mb_recent_collective_t;

/* A communicator. Once that is freed, the record goes on to another. */
typedef struct {
    uint64_t group; /* its identity, or zero; bit 0 is the side of an intercommunicator */
    uint32_t rank, size, is_inter;
    uint32_t site; /* that made it */
    uint64_t collectives;
    mb_recent_collective_t recent[MB_RECENT_COLLECTIVES]; /* as for recent sends */
    char name[32];
} mb_group_record_t;

#define MB_CARD_COUNTER_NAMES                                                                      \
    {                                                                                              \
        "lpe_net_match_priority_0", "lpe_net_match_overflow_0", "lpe_net_match_request_0",         \
            "lpe_sts_net_match_attempts_0"                                                         \
    }
enum { MB_CARD_COUNTERS = 4 };

/* A Slingshot card's counters at MPI's start and end. One that could not be read has all bits. */
typedef struct {
    uint64_t card;
    uint64_t at_start[MB_CARD_COUNTERS], at_end[MB_CARD_COUNTERS];
} mb_card_record_t;

/* A piece of a file's path. */
typedef struct {
    uint64_t file, position;
    char text[104];
} mb_path_record_t;

#endif
