#include "harness/trials.h"

#include "harness/cases.h"
#include "harness/common/job.h"
#include "harness/environment.h"
#include "harness/output/output.h"
#include "harness/preflight.h"
#include "matchbench/statistics.h"

static void record_refusal(const mb_run_t *run, uint64_t index, mb_error_t *error) {
    mb_case_t c;
    mb_settings_t settings;
    mb_case_load(run, index, &c, &settings);
    mb_output_write_case(mb_output_new_case_record(&c, MB_UNSUPPORTED, error->message));
    mb_case_name_error(&c, error);
    mb_case_release(&c);
}

mb_status_t mb_cases_begin(mb_run_t *run, mb_error_t *error) {
    if (run->probe != NULL) {
        int asked = run->command.settings.probe;
        run->probe_level = asked < 0 ? MB_PROBE_DEPTH : (mb_probe_level_t)asked;
    }
    uint64_t refused_case;
    mb_status_t status = mb_preflight_check_job(run, &refused_case, error);
    if (status == MB_BAD_INPUT) {
        return status;
    }
    MB_TRY(mb_job_agree(mb_job.rank == 0 ? mb_output_open(&run->command, error) : MB_OK, error));
    mb_environment_report(run);
    if (status != MB_OK) {
        record_refusal(run, refused_case, error);
    }
    return status;
}

static mb_status_t run_rounds(const mb_benchmark_t *benchmark, const mb_settings_t *settings,
                              mb_case_t *c) {
    for (c->round = 0; c->round < settings->warmup + settings->trials; c->round++) {
        c->warming_up = c->round < settings->warmup;
        mb_note_progress();
        if (benchmark->prepare != NULL) {
            benchmark->prepare(c);
        }
        mb_note_progress();
        benchmark->trial(c);
        mb_note_progress();
        MB_TRY(mb_job_agree(benchmark->verify(c), &c->error));
    }
    MB_TRY(mb_comms_check_engine(c));
    return benchmark->finish == NULL ? MB_OK : mb_job_agree(benchmark->finish(c), &c->error);
}

static mb_status_t measure(mb_run_t *run, const mb_settings_t *settings, mb_case_t *c) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    mb_needs_t needs = mb_case_find_needs(run, c);
    if (mb_job.started) {
        const char *placement =
            mb_placement_apply(&run->machine, &needs, settings->placement == MB_PLACEMENT_SPREAD);
        json_object_set_new(c->observed, "placement", json_string(placement));
    }
    mb_status_t status = mb_comms_open(c, &needs);
    if (status == MB_OK) {
        mb_output_begin_case(c); /* again, now that it names the engine in effect */
        status = mb_job_agree(benchmark->setup(c), &c->error);
        if (status == MB_OK) {
            status = run_rounds(benchmark, settings, c);
        }
        benchmark->teardown(c);
    }
    mb_comms_close(c);
    mb_card_record_share(c);
    return status;
}

static bool counts_apart(const mb_run_t *run) {
    bool has_counted_metric = false;
    for (const mb_metric_t *metric = run->command.benchmark->metrics; metric->name; metric++) {
        has_counted_metric |= metric->needs_probe > MB_PROBE_OFF;
    }
    return has_counted_metric && run->probe_level > MB_PROBE_OFF && run->probe->counts_apart;
}

/*
 * Runs the case as under --probe off, and then again with the same seed, for its counts alone. The
 * second pass has a case of its own, so that nothing else of it reaches the record.
 */
static mb_status_t time_and_then_count(mb_run_t *run, uint64_t index, const mb_settings_t *settings,
                                       mb_case_t *c) {
    c->measurement->pass = MB_PASS_TIMED;
    c->probe = MB_PROBE_OFF;
    MB_TRY(measure(run, settings, c));
    c->probe = run->probe_level;
    json_object_set_new(c->observed, "counted_apart", json_true());

    mb_case_t counted;
    mb_settings_t unused;
    c->measurement->pass = MB_PASS_COUNTED;
    mb_status_t status = mb_job_agree(mb_case_load(run, index, &counted, &unused), &counted.error);
    counted.measurement = c->measurement;
    status = status == MB_OK ? measure(run, settings, &counted) : status;
    c->error = counted.error;
    mb_case_release(&counted);
    return status;
}

static void write_record(const mb_case_t *c, mb_status_t status) {
    /* A case that failed its check has no figures that anyone should use. */
    json_t *record = mb_output_new_case_record(c, status, c->error.message);
    if (status == MB_OK) {
        json_object_set_new(record, "verified", json_true());
        mb_measurement_summarise(c, record);
    }
    json_object_set(record, "observed", c->observed);
    json_object_set(record, "warnings", c->measurement->warnings);
    mb_output_write_case(record);
}

static uint64_t count_trials_in(mb_turn_t turn, uint64_t trials) {
    return trials * (turn.number + 1) / turn.count - trials * turn.number / turn.count;
}

mb_status_t mb_case_take_turn(mb_run_t *run, uint64_t index, mb_measurement_t *measurement,
                              mb_turn_t turn, mb_error_t *error) {
    mb_case_t c;
    mb_settings_t settings;
    /* Every turn counts its rounds from 0, so only another seed gives it other random orders. */
    run->seed_offset = turn.number == 0 ? 0 : mb_mix64(turn.number);
    mb_status_t status = mb_job_agree(mb_case_load(run, index, &c, &settings), &c.error);
    settings.trials = count_trials_in(turn, settings.trials);
    c.measurement = measurement;
    mb_output_begin_case(&c);
    if (status == MB_OK) {
        status = counts_apart(run) ? time_and_then_count(run, index, &settings, &c)
                                   : measure(run, &settings, &c);
    }
    if (status != MB_OK || turn.number + 1 == turn.count) {
        write_record(&c, status);
    }
    if (status != MB_OK) {
        *error = c.error;
        mb_case_name_error(&c, error);
    }
    mb_case_release(&c);
    return status;
}

mb_status_t mb_case_run(mb_run_t *run, uint64_t index, mb_error_t *error) {
    mb_measurement_t measurement = mb_measurement_begin(run);
    mb_status_t status = mb_case_take_turn(run, index, &measurement, (mb_turn_t){0, 1}, error);
    mb_measurement_release(&measurement);
    return status;
}
