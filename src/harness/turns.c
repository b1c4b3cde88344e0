#include "harness/turns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/cases.h"
#include "harness/common/job.h"
#include "harness/environment/resources.h"
#include "harness/output/output.h"
#include "harness/preflight.h"
#include "harness/sleep.h"
#include "harness/trials.h"
#include "harness/watchdog.h"

/* Each turn pays for a set-up and a warm-up, so beyond this a turn takes several trials. */
enum { MOST_TURNS = 32 };

/* The one case that is open. */
typedef struct {
    json_t *words; /* owns the text of argv */
    char **argv;
    mb_measurement_t measurement;
    mb_turn_t next;
} point_t;

static uint64_t count_turns_left(const point_t *point) {
    return point->next.count - point->next.number;
}

static void release_point(point_t *point) {
    mb_measurement_release(&point->measurement);
    json_decref(point->words);
    free(point->argv);
    *point = (point_t){0};
}

static mb_status_t read_words(point_t *point, char *program, const char *line, mb_error_t *error) {
    point->words = json_loads(line, 0, NULL);
    size_t count = json_array_size(point->words);
    point->argv = calloc(count + 2, sizeof *point->argv);
    if (point->argv == NULL) {
        return MB_FAIL(error, MB_FAILED, "out of memory");
    }
    point->argv[0] = program;
    bool is_good = json_is_array(point->words);
    for (size_t i = 0; i < count; i++) {
        point->argv[i + 1] = (char *)json_string_value(json_array_get(point->words, i));
        is_good = is_good && point->argv[i + 1] != NULL;
    }
    return is_good ? MB_OK
                   : MB_FAIL(error, MB_BAD_INPUT,
                             "--take-turns: a line must be empty, or a JSON array of arguments");
}

static bool has_one_case(const mb_run_t *run) {
    json_t *seen = json_object();
    uint64_t distinct = 0;
    for (uint64_t index = 0; index < run->command.case_count && distinct < 2; index++) {
        distinct += !mb_case_is_repeat(run, index, seen);
    }
    json_decref(seen);
    return distinct == 1;
}

/* Replaces the job's command line with that of the point. */
static mb_status_t read_command(mb_run_t *run, point_t *point, const char *line,
                                mb_error_t *error) {
    char *program = run->command.argv[0];
    if (count_turns_left(point) > 0) {
        return MB_FAIL(error, MB_BAD_INPUT, "--take-turns: the last case still has turns left");
    }
    release_point(point);
    MB_TRY(read_words(point, program, line, error));
    mb_command_release(&run->command);
    int argc = (int)json_array_size(point->words) + 1;
    MB_TRY(mb_command_parse_modes(&run->command, &run->modes, argc, point->argv, error));
    MB_TRY(mb_preflight_check_input(run, error));
    if (!has_one_case(run) || (run->needs_runtime && mb_job.runtime == NULL)) {
        return MB_FAIL(
            error, MB_BAD_INPUT,
            "--take-turns: a line must give one case, on the libraries that the job started");
    }
    return MB_OK;
}

static mb_status_t open_point(mb_run_t *run, point_t *point, const char *line, mb_error_t *error) {
    MB_TRY(mb_job_agree(read_command(run, point, line, error), error));
    mb_resources_forget_peak_memory();
    MB_TRY(mb_cases_begin(run, error));
    uint64_t trials = run->command.settings.trials;
    point->measurement = mb_measurement_begin(run);
    point->next = (mb_turn_t){0, trials < MOST_TURNS ? trials : MOST_TURNS};
    return MB_OK;
}

static mb_status_t take_turn(mb_run_t *run, point_t *point, mb_error_t *error) {
    if (count_turns_left(point) == 0) {
        return MB_OK;
    }
    mb_watchdog_enter_phase(NULL);
    MB_TRY(mb_case_take_turn(run, 0, &point->measurement, point->next, error));
    point->next.number++;
    if (count_turns_left(point) == 0) {
        mb_output_finish(MB_OK, "");
    }
    return MB_OK;
}

/* Only once every rank has finished, because the answer starts another job's turn. */
static void answer(const point_t *point, mb_sleep_t slept) {
    mb_job_max(0);
    if (mb_job.rank == 0) {
        printf("{\"record\":\"turn\",\"left\":%" PRIu64 ",\"slept_s\":%.6f,\"cpu_s\":%.6f}\n",
               count_turns_left(point), slept.seconds, slept.cpu_seconds);
        fflush(stdout);
    }
}

mb_status_t mb_turns_serve(mb_run_t *run, mb_error_t *error) {
    static point_t point; /* the run's command line lives in it, and is used until the end */
    mb_status_t status = MB_OK;
    mb_sleep_open();
    for (bool has_input = true; has_input && status == MB_OK;) {
        mb_sleep_t slept;
        mb_watchdog_stop();
        char *line = mb_sleep_until_line(&slept);
        status = mb_job_agree(mb_watchdog_start(run->command.settings.timeout, error), error);
        mb_watchdog_enter_phase("start-up");
        has_input = line != NULL;
        if (has_input && status == MB_OK) {
            bool is_empty = line[strspn(line, " \r\n")] == '\0';
            status =
                is_empty ? take_turn(run, &point, error) : open_point(run, &point, line, error);
        }
        if (has_input && status == MB_OK) {
            answer(&point, slept);
        }
        free(line);
    }
    mb_sleep_close();
    if (status == MB_OK && count_turns_left(&point) > 0) {
        status = MB_FAIL(error, MB_FAILED, "--take-turns: the input ended in the middle of a case");
    }
    return status;
}
