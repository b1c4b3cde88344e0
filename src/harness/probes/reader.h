/*
 * Reads an instrumented library. Each kind of probe has a reader, which is a table of operations:
 * the file probes/NAME.c defines `const mb_probe_t mb_NAME_probe`, and the build finds it there.
 */
#ifndef MB_HARNESS_PROBES_READER_H
#define MB_HARNESS_PROBES_READER_H

#include "harness/environment/library.h"
#include "matchbench/benchmark.h"

/* Counts on one communicator. */
typedef struct mb_meter mb_meter_t;

typedef struct {
    const char *name;
    const char *only_engine; /* beside stock; NULL where it has them all */
    /* Counting slows only the searches in software, so beside a card it must not be timed. */
    bool counts_apart;
    /* If the library is this probe's kind, says why the probe might be missing, and gives true. */
    bool (*explain_absence)(const mb_library_t *library, mb_error_t *why);
    /* Whether this process runs on that probe. Only after true are those below called. */
    bool (*connect)(const mb_library_t *library);
    void (*disconnect)(void);
    /* Adds what the probe knows of this rank to an object. */
    void (*describe_rank)(json_t *rank);
    /* Applies to communicators that are created from now on. */
    void (*select)(const char *engine, mb_probe_level_t level, uint32_t bins);
    /* Collective on `comm`. Sets c->engine and c->search. */
    mb_meter_t *(*open)(MPI_Comm comm, mb_case_t *c);
    /* Whether the engine was matching on this rank just now. NULL where it cannot give way. */
    bool (*is_engine_in_use)(void);
    void (*close)(mb_meter_t *meter);
    void (*begin)(mb_meter_t *meter);
    void (*end)(mb_meter_t *meter, mb_match_counts_t *since_begin);
    /* Only where a card could match. From now on adds each arrival to `tally`; NULL stops that. */
    void (*set_tally)(mb_meter_t *meter, mb_match_tally_t *tally);
} mb_probe_t;

#endif
