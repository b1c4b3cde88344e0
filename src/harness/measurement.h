/* One case while it runs: its communicators, its samples and its counts. */
#ifndef MB_HARNESS_MEASUREMENT_H
#define MB_HARNESS_MEASUREMENT_H

#include "harness/run_state.h"

typedef struct {
    double *values; /* one for each trial */
    size_t count;
    char why_unavailable[MB_MESSAGE_SIZE]; /* a copy, because the samples outlive each turn */
} mb_samples_t;

/* What one run through a case is for. Most probes let one pass both time and count. */
typedef enum { MB_PASS_WHOLE, MB_PASS_TIMED, MB_PASS_COUNTED } mb_pass_t;

typedef struct mb_measurement {
    const mb_run_t *run;
    uint64_t trials;
    mb_pass_t pass;
    mb_samples_t samples[MB_MAX_METRICS];
    mb_match_counts_t counts; /* of all measured rounds */
    mb_match_tally_t tally;   /* likewise, at every level of the probe */
    bool receives_only_replies;
    json_t *warnings;
    MPI_Comm *comms;
    mb_meter_t **meters;
    size_t comm_count;
} mb_measurement_t;

/* comms.c: collective. Close them whatever this returns. */
mb_status_t mb_comms_open(mb_case_t *c, const mb_needs_t *needs);
/* Collective, after the trials: fails unless the engine in the record matched on every rank. */
mb_status_t mb_comms_check_engine(mb_case_t *c);
void mb_comms_close(mb_case_t *c);

/* card.c: starts or stops the tally of who matches, and records the whole job's (collective). */
void mb_card_tally(mb_case_t *c, bool is_timing);
void mb_card_record_share(mb_case_t *c);

/* measurement.c */
mb_measurement_t mb_measurement_begin(const mb_run_t *run);
/* Puts the samples, their quartiles and the histograms into a case record. */
void mb_measurement_summarise(const mb_case_t *c, json_t *record);
void mb_measurement_release(mb_measurement_t *measurement);

#endif
