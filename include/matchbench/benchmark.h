/*
 * A benchmark is a constant descriptor, and its main is one call to mb_run. The harness owns
 * parsing, checks, warm-up, the watchdog and all output.
 *
 * For each case, on every rank and from the main thread:
 *
 *     validate, state_needs, setup, { prepare, trial, verify } for each round, finish, teardown
 *
 * A step that fails fills c->error and returns the status. The ranks agree on the outcome after
 * setup and after verify, so a failure on one rank ends the case on all of them. A failed MPI call
 * ends the job.
 */
#ifndef MATCHBENCH_BENCHMARK_H
#define MATCHBENCH_BENCHMARK_H

#include <jansson.h>
#include <stdatomic.h>

#include "matchbench/counters.h"
#include "matchbench/options.h"

#define MB_MAX_METRICS 32
#define MB_MAX_THREADS 65536
#define MB_CURVE_NAME_SIZE 128

/* Whether a comparison gives a verdict on a metric. */
typedef enum {
    MB_GATE_USUAL, /* if it is main, unless its unit is "ratio": a ratio repeats another metric */
    MB_GATE_ALWAYS,
    MB_GATE_NEVER,
} mb_gate_t;

/*
 * On an MPI with no probe, the driver can replay a trace of the calls between mb_case_begin_count
 * and mb_case_end_count. These are its figures for the posted queue of rank 0, in each trial.
 */
typedef enum {
    MB_REPLAY_NOTHING,
    MB_REPLAY_ENTRIES,
    MB_REPLAY_ENTRIES_OVER_IDEAL, /* over the `ideal_fact` of the metric that has the entries */
    MB_REPLAY_MAX_DEPTH,
} mb_replay_figure_t;

typedef struct {
    const char *name; /* NULL ends a table */
    const char *unit;
    const char *help;
    bool higher_is_better;
    bool simulated;
    bool main; /* shown in a sweep's rows, and compared by default */
    mb_probe_level_t needs_probe;
    const char *title; /* a few lower-case words without the unit; NULL for the name */
    mb_gate_t gate;
    bool plotted;           /* even without a verdict; gated metrics always are */
    const char *ideal_fact; /* the fact that holds its best possible value, drawn as a reference */
    mb_replay_figure_t from_replay; /* what stands in for it, labelled simulated, with no probe */
    double floor; /* in its own unit: a change smaller than this does not matter */
} mb_metric_t;

/* A param that no option gives, because a step adds it to c->params. */
typedef struct {
    const char *name; /* NULL ends a table */
    mb_param_traits_t traits;
} mb_param_t;

/* How the probe knows one peer's receives to be searched, so that a depth can be predicted. */
typedef enum { MB_SEARCH_UNKNOWN, MB_SEARCH_ONE_LIST, MB_SEARCH_UCX_BUCKETS } mb_search_t;

/* Which threads the libraries let communicate: any, one at a time, or the main one alone. */
typedef enum { MB_THREADS_MULTIPLE, MB_THREADS_SERIALIZED, MB_THREADS_FUNNELED } mb_threading_t;
extern const char *const mb_threading_names[];

/*
 * A second communication library, beside the MPI that the harness itself speaks. It is started
 * only where a case's fact "runtime" holds its name. All three calls are collective.
 */
typedef struct {
    const char *name;
    const char *crash_advice; /* for a crash in `finish` */
    /* Adds what it observed to `environment`, and returns what it granted. */
    mb_threading_t (*start)(json_t *environment);
    mb_status_t (*check_memory)(uint64_t bytes, mb_error_t *error);
    void (*finish)(void);
} mb_runtime_t;

/* What one rank needs for one case. All cases are checked before any runs. */
typedef struct {
    uint64_t threads; /* in its OpenMP team */
    uint64_t bytes;
    uint64_t runtime_bytes; /* of those, in the runtime's own heap; the same on every rank */
    uint64_t largest_tag;
    uint64_t communicators; /* measured ones; the same on every rank */
    bool overtaking;
    bool keeps_rank_0_apart; /* where ranks outnumber their CPUs, it gets half of those alone */
} mb_needs_t;

typedef struct {
    void *config; /* the options' values; validate may complete them */
    void *state;  /* the benchmark's own, from setup to teardown */
    int rank;     /* rank 0 reports, so it must be the one that measures */
    int ranks;    /* validate sees 0 here where the number is not known yet */
    uint64_t seed;
    uint64_t round;           /* counts from 0, warm-up included */
    bool warming_up;          /* samples of this round are dropped */
    bool hints;               /* the measured communicators assert no wildcards */
    bool session;             /* they have those hints from the session that they belong to */
    mb_threading_t threading; /* less than multiple only where the benchmark `serialises` */
    mb_probe_level_t probe;   /* in effect */
    const char *engine;       /* in effect, from setup on */
    uint32_t bins;            /* of the bins engine */
    mb_search_t search;       /* from setup on */
    const char *pml;      /* Open MPI's; empty under other libraries and where no job is running */
    uint64_t cache_bytes; /* of all cache levels that serve this rank; 0 where unknown */
    json_t *params;       /* filled from the options after validate, where validate has not */
    json_t *facts;        /* for validate to fill: what follows from the params */
    json_t *observed;     /* for the later steps to fill: what this stack did */
    mb_error_t error;
    struct mb_measurement *measurement;
    bool only_planned; /* no job is running, so nothing of the library has been observed */
    char curve[MB_CURVE_NAME_SIZE]; /* set by mb_case_name_curve */
} mb_case_t;

/* Prints finished records for people. `swept` names the params that vary. */
typedef struct {
    void (*print_run)(const json_t *run);
    void (*print_case)(const json_t *record, const json_t *swept, const mb_metric_t *metrics);
    void (*print_end)(void); /* optional */
} mb_reporter_t;

typedef struct {
    const char *name;
    const char *summary;
    const char *ranks;  /* in words, for --help and for refusals */
    bool threaded;      /* needs MPI_THREAD_MULTIPLE */
    bool serialises;    /* but copes with less, as c->threading says */
    bool without_mpi;   /* one process that never starts MPI; has no probe options */
    bool across_hosts;  /* meant for one rank on each host; warn otherwise */
    const char *engine; /* the default where the probe is loaded; NULL for stock */
    const char *trials; /* defaults, as they would be typed */
    const char *warmup;
    const mb_option_t *options;
    size_t config_size;
    const mb_metric_t *metrics;
    const mb_reporter_t *reporter; /* NULL for the standard table */
    const mb_runtime_t *runtime;   /* NULL for MPI alone */

    /* Makes no MPI call. Sets the fact "ranks" where the case needs an exact number of them. */
    mb_status_t (*validate)(mb_case_t *c);
    void (*state_needs)(const mb_case_t *c, mb_needs_t *needs);
    /* Optional. Rows that --plan shows beside the facts, or NULL. */
    json_t *(*plan)(const mb_case_t *c);
    /* Local to the rank. teardown runs even where this fails. */
    mb_status_t (*setup)(mb_case_t *c);
    void (*prepare)(mb_case_t *c); /* optional */
    void (*trial)(mb_case_t *c);
    mb_status_t (*verify)(mb_case_t *c);
    /* Optional. A last check, after all rounds have passed theirs. */
    mb_status_t (*finish)(mb_case_t *c);
    void (*teardown)(mb_case_t *c);

    const char *family; /* programs of one family share their figures; NULL to stand alone */
    bool baseline;      /* the yardstick of its family, whose curves are dashed */
    const mb_param_t *added_params; /* optional; the harness lists its own, and "ranks" */
    int usual_ranks;                /* where neither the case nor the user says; 0 for 2 */
    /* Where validate drops a param that does not apply, a sweep runs that case only once. */
    bool skips_repeats;
    bool measures_once; /* a launch has only one sample to give, so --trials must be 1 */
    /* How reports name its points, before a metric's title. "{op}" stands for that param's value.
     */
    const char *title;
} mb_benchmark_t;

/* Returns the exit code. */
int mb_run(const mb_benchmark_t *benchmark, int argc, char **argv);

/*
 * For a program with two modes. Runs `other` where the command line switches on the flag of that
 * name, or gives the option of that name a value; else `usual`. Both must list the option.
 */
int mb_run_either(const mb_benchmark_t *usual, const char *option, const mb_benchmark_t *other,
                  int argc, char **argv);

/* For validate, where any number of ranks will do: makes that number one of the params. */
void mb_case_name_ranks(mb_case_t *c);

/* For validate, in a family whose programs have different options: labels the case's curve. */
void mb_case_name_curve(mb_case_t *c, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Gives this round's value of the metric at that position in the table. */
void mb_case_sample(mb_case_t *c, int metric, double value);

/* Says why a metric has no value in this case. `reason` must outlive the case. */
void mb_case_set_unavailable(mb_case_t *c, int metric, const char *reason);

/* Goes into the case's record and the table. Only rank 0's are kept. */
void mb_case_warn(mb_case_t *c, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Counts matching on this rank's measured communicators between the two calls, and adds it to the
 * case's histograms. The counts are zero where c->probe is off. Keep both out of the timed part.
 * At every level, the messages between them are those of which a card's share is recorded.
 */
void mb_case_begin_count(mb_case_t *c);
void mb_case_end_count(mb_case_t *c, mb_match_counts_t *counts);

/*
 * Tells the watchdog that a long step is getting somewhere. Any thread may call it. It writes only
 * after the watchdog has cleared the flag, so that the cache line does not bounce between cores.
 */
extern atomic_bool mb_progress_made;
static inline void mb_note_progress(void) {
    if (!atomic_load_explicit(&mb_progress_made, memory_order_relaxed)) {
        atomic_store_explicit(&mb_progress_made, true, memory_order_relaxed);
    }
}

#endif
