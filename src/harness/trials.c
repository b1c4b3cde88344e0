#include "harness/trials.h"

#include "harness/cases.h"
#include "harness/job.h"
#include "harness/measurement.h"
#include "harness/output/output.h"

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
    return benchmark->finish == NULL ? MB_OK : mb_job_agree(benchmark->finish(c), &c->error);
}

static mb_status_t measure(mb_run_t *run, const mb_settings_t *settings, mb_case_t *c) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    mb_needs_t needs = mb_case_find_needs(run, c);
    if (mb_job.started) {
        const char *placement = mb_placement_apply(&run->machine, (int)needs.threads,
                                                   settings->placement == MB_PLACEMENT_SPREAD);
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

mb_status_t mb_case_run(mb_run_t *run, uint64_t index, mb_error_t *error) {
    mb_case_t c;
    mb_settings_t settings;
    mb_status_t status = mb_job_agree(mb_case_load(run, index, &c, &settings), &c.error);
    mb_measurement_t measurement = {
        .run = run, .trials = settings.trials, .warnings = json_array()};
    c.measurement = &measurement;
    mb_output_begin_case(&c);
    if (status == MB_OK) {
        status = measure(run, &settings, &c);
    }

    /* A case that failed its check has no figures that anyone should use. */
    json_t *record = mb_output_new_case_record(&c, status, c.error.message);
    if (status == MB_OK) {
        json_object_set_new(record, "verified", json_true());
        mb_measurement_summarise(&c, record);
    } else {
        *error = c.error;
        mb_case_name_error(&c, error);
    }
    json_object_set(record, "observed", c.observed);
    json_object_set(record, "warnings", measurement.warnings);
    mb_output_write_case(record);
    mb_measurement_release(&measurement);
    mb_case_release(&c);
    return status;
}
