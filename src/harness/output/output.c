#include "harness/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "harness/common/abort.h"
#include "harness/common/text.h"
#include "matchbench/table.h"

enum { LOCK_WAIT_SECONDS = 2, SIGNIFICANT_DIGITS = 10 };

static struct {
    pthread_mutex_t lock; /* the watchdog writes too */
    const char *program;
    const mb_command_t *command; /* NULL where this rank does not write */
    const mb_reporter_t *reporter;
    int json_file;
    bool run_written;
    json_t *swept;
    json_t *current_case;
} output = {.lock = PTHREAD_MUTEX_INITIALIZER, .json_file = -1};

void mb_output_set_program(const char *name) {
    output.program = name;
}

void mb_output_print_error(const char *message) {
    fprintf(stderr, "%s: %s\n", output.program, message);
}

static void write_all(const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(output.json_file, bytes, size);
        if (written < 0 && errno != EINTR) {
            mb_error_t error;
            mb_error_set(&error, "cannot write results to '%s': %s", output.command->settings.json,
                         strerror(errno));
            mb_output_print_error(error.message);
            mb_abort(MB_FAILED);
        }
        bytes += written < 0 ? 0 : written;
        size -= written < 0 ? 0 : (size_t)written;
    }
}

/* One write for each line, so that two jobs that append to one file keep their lines whole. */
static void write_line(const json_t *record) {
    if (output.json_file < 0) {
        return;
    }
    char *line = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    if (line == NULL) {
        mb_output_print_error("out of memory for a result record");
        mb_abort(MB_FAILED);
    }
    size_t length = strlen(line);
    line[length] = '\n';
    write_all(line, length + 1);
    free(line);
}

/* A job that was killed may have left half a line, which would swallow our first record. */
static bool ends_inside_line(const char *path, int appending) {
    off_t size = lseek(appending, 0, SEEK_END);
    int file = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    char last = '\n';
    bool inside = pread(file, &last, 1, size - 1) == 1 && last != '\n';
    close(file);
    return inside;
}

mb_status_t mb_output_open(const mb_command_t *command, mb_error_t *error) {
    const char *path = command->settings.json;
    bool to_stdout = mb_command_prints_records(command);
    if (to_stdout) {
        output.json_file = STDOUT_FILENO;
    } else if (path != NULL) {
        output.json_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        if (output.json_file < 0) {
            return MB_FAIL(error, MB_BAD_INPUT, "--json: cannot write to '%s': %s", path,
                           strerror(errno));
        }
    }
    output.command = command;
    if (path != NULL && !to_stdout && ends_inside_line(path, output.json_file)) {
        write_all("\n", 1);
    }
    bool use_own = command->benchmark->reporter != NULL && !command->settings.plan;
    if (!to_stdout) {
        output.reporter = use_own ? command->benchmark->reporter : &mb_table_reporter;
    }
    output.swept = command->settings.details ? json_array() : mb_command_list_swept(command);
    return MB_OK;
}

static json_t *new_run_record(const mb_command_t *command, json_t *environment, json_t *warnings) {
    json_t *words = json_array();
    for (int i = 0; i < command->argc; i++) {
        json_array_append_new(words, mb_json_text(command->argv[i]));
    }
    char started[32];
    struct tm utc;
    strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &utc));
    const mb_settings_t *settings = &command->settings;
    return json_pack("{ss si ss ss so ss s{sI sI sI sI sb} sO so so}", "record", "run", "schema",
                     MB_SCHEMA_VERSION, "benchmark", command->benchmark->name, "version",
                     MB_VERSION, "command", words, "started", started, "settings", "cases",
                     (json_int_t)command->case_count, "trials", (json_int_t)settings->trials,
                     "warmup", (json_int_t)settings->warmup, "seed", (json_int_t)settings->seed,
                     "plan", settings->plan, "descriptor", command->descriptor, "environment",
                     environment, "warnings", warnings);
}

void mb_output_write_run(json_t *environment, json_t *warnings) {
    if (output.command == NULL) {
        json_decref(environment);
        json_decref(warnings);
        return;
    }
    json_t *record = new_run_record(output.command, environment, warnings);
    pthread_mutex_lock(&output.lock);
    write_line(record);
    output.run_written = true;
    if (output.reporter != NULL) {
        output.reporter->print_run(record);
        fflush(stdout);
    }
    pthread_mutex_unlock(&output.lock);
    json_decref(record);
}

json_t *mb_output_new_case_record(const mb_case_t *c, mb_status_t status, const char *reason) {
    return json_pack(
        "{ss so so* so ss so* sb s{} s{}}", "record", "case", "params", json_deep_copy(c->params),
        "curve", c->curve[0] == '\0' ? NULL : mb_json_text(c->curve), "facts",
        json_deep_copy(c->facts), "status", mb_status_name(status), "reason",
        status == MB_OK ? NULL : mb_json_text(reason), "verified", false, "metrics", "histograms");
}

void mb_output_begin_case(const mb_case_t *c) {
    json_t *record = mb_output_new_case_record(c, MB_FAILED, "");
    pthread_mutex_lock(&output.lock);
    json_decref(output.current_case);
    output.current_case = record;
    pthread_mutex_unlock(&output.lock);
}

void mb_output_write_case(json_t *record) {
    pthread_mutex_lock(&output.lock);
    json_decref(output.current_case);
    output.current_case = NULL;
    write_line(record);
    if (output.reporter != NULL) {
        output.reporter->print_case(record, output.swept, output.command->benchmark->metrics);
        fflush(stdout);
    }
    pthread_mutex_unlock(&output.lock);
    json_decref(record);
}

static void write_end(mb_status_t status, const char *reason) {
    if (output.run_written) {
        json_t *record = json_pack("{ss ss so*}", "record", "end", "status", mb_status_name(status),
                                   "reason", status == MB_OK ? NULL : mb_json_text(reason));
        write_line(record);
        json_decref(record);
        output.run_written = false;
    }
}

void mb_output_finish(mb_status_t status, const char *reason) {
    pthread_mutex_lock(&output.lock);
    if (output.reporter != NULL && output.reporter->print_end != NULL) {
        output.reporter->print_end();
    }
    write_end(status, reason);
    if (output.json_file >= 0 && output.json_file != STDOUT_FILENO) {
        close(output.json_file);
    }
    output.json_file = -1;
    output.reporter = NULL;
    json_decref(output.swept);
    output.swept = NULL;
    pthread_mutex_unlock(&output.lock);
}

void mb_abandon(mb_status_t status, const char *reason) {
    static atomic_flag abandoned = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&abandoned)) {
        pause(); /* another thread is already ending the job */
    }
    /* The lock's holder may be what is stuck, in a write to a full pipe. */
    struct timespec deadline = {time(NULL) + LOCK_WAIT_SECONDS, 0};
    bool locked = pthread_mutex_timedlock(&output.lock, &deadline) == 0;
    json_t *record = locked ? output.current_case : NULL;

    mb_error_t error;
    mb_error_set(&error, "%s", reason);
    if (record != NULL) {
        char name[MB_MESSAGE_SIZE / 2];
        mb_format_pairs(json_object_get(record, "params"), name, sizeof name);
        mb_error_set(&error, "case %s: %s", name, reason);
        json_object_set_new(record, "status", json_string(mb_status_name(status)));
        json_object_set_new(record, "reason", mb_json_text(reason));
        write_line(record);
    }
    if (locked) {
        write_end(status, error.message);
    }
    mb_output_print_error(error.message);
    mb_abort(status);
}
