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
} mb_times_header_t;

typedef enum {
    MB_RECORD_THREAD,
    MB_RECORD_SITE,
    MB_RECORD_SAMPLE,
    MB_RECORD_USE,
    MB_RECORD_TRAFFIC,
    MB_RECORD_PATH,
    MB_RECORD_KINDS
} mb_record_kind_t;

/* Its records follow it. */
typedef struct {
    uint32_t kind, count;
} mb_chunk_t;

/* The call that a thread is in, which is not yet in its site's times if the process is killed. */
typedef struct {
    uint64_t site;            /* its number, or zero outside MPI */
    uint64_t entered_tick_ns; /* on the coarse clock */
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

/* One thread's use of one communicator. */
typedef struct {
    uint64_t row; /* in the process's counts */
    uint64_t receives, probes, any_source, any_tag;
    uint64_t open_receives, most_open_receives;
    uint64_t bytes;
    uint64_t samples, shared_samples; /* the second with another thread inside on this one */
    mb_histogram_t sizes;
} mb_use_record_t;

/* A thread lists so many targets, and adds up the rest under MB_OTHER_TARGETS. */
enum { MB_MOST_TARGETS = 256, MB_OTHER_TARGETS = 2147483647 };

/* One thread's sends to one rank of its job. */
typedef struct {
    uint64_t target, messages, bytes;
} mb_traffic_record_t;

/* A piece of a file's path. */
typedef struct {
    uint64_t file, position;
    char text[104];
} mb_path_record_t;

#endif
