#include "harness/cases.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "harness/common/job.h"
#include "harness/common/text.h"
#include "harness/session.h"
#include "matchbench/match.h"

static const char *choose_engine(const mb_run_t *run, const mb_settings_t *settings) {
    const char *preferred = run->command.benchmark->engine;
    if (settings->engine >= 0) {
        return mb_engine_names[settings->engine];
    }
    return preferred != NULL && mb_probe_has_engine(run->probe, preferred) ? preferred : "stock";
}

/* First the options' params, then those of validate. A param that it set to null is left out. */
static void fill_params(const mb_benchmark_t *benchmark, mb_case_t *c) {
    json_t *params = json_object();
    for (const mb_option_t *option = benchmark->options; option->name != NULL; option++) {
        if (option->param != NULL) {
            json_object_set_new(params, option->param, mb_json_option_value(option, c->config));
        }
    }
    json_object_update(params, c->params);
    const char *key;
    json_t *value;
    json_object_foreach (c->params, key, value) {
        if (json_is_null(value)) {
            json_object_del(params, key);
        }
    }
    if (!benchmark->without_mpi) {
        json_object_set_new(params, "hints", json_boolean(c->hints));
        if (c->session) {
            json_object_set_new(params, "session_hints", json_true());
        }
        json_object_set_new(params, "engine", json_string(c->engine));
        if (strcmp(c->engine, "bins") == 0) {
            json_object_set_new(params, "bins", json_integer(c->bins));
        }
    }
    json_decref(c->params);
    c->params = params;
}

mb_status_t mb_case_load_for_ranks(const mb_run_t *run, uint64_t index, int ranks, mb_case_t *c,
                                   mb_settings_t *settings) {
    const mb_benchmark_t *benchmark = run->command.benchmark;
    *c = (mb_case_t){
        .config = calloc(1, benchmark->config_size),
        .rank = mb_job.rank,
        .ranks = ranks,
        .only_planned = !mb_job.started,
        .threading = mb_job.threading,
        .probe = run->probe_level,
        .pml = run->library.pml,
        .cache_bytes = run->machine.cache_bytes,
        .params = json_object(),
        .facts = json_object(),
        .observed = json_object(),
    };
    *settings = run->command.settings;
    if (c->config == NULL) {
        return MB_FAIL(&c->error, MB_FAILED, "out of memory");
    }
    mb_command_select_case(&run->command, index, c->config, settings);
    c->seed = settings->seed + run->seed_offset;
    c->hints = settings->hints || settings->session;
    c->session = settings->session;
    c->engine = choose_engine(run, settings);
    c->bins = settings->bins == 0 ? MB_MATCH_DEFAULT_BINS : (uint32_t)settings->bins;
    MB_TRY(benchmark->validate(c));
    fill_params(benchmark, c);

    if (c->session && !MB_HAS_SESSIONS) {
        return MB_FAIL(
            &c->error, MB_UNSUPPORTED,
            "--session-hints needs the sessions of MPI 4.0, which this MPI lacks; --hints "
            "gives the same hints to a communicator");
    }
    int needed = mb_case_find_exact_ranks(c);
    if (needed != 0 && ranks != 0 && needed != ranks) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "needs exactly %d ranks, but has %d; start it with mpirun -np %d", needed,
                       ranks, needed);
    }
    return MB_OK;
}

mb_status_t mb_case_load(const mb_run_t *run, uint64_t index, mb_case_t *c,
                         mb_settings_t *settings) {
    return mb_case_load_for_ranks(run, index, mb_job.started ? mb_job.ranks : 0, c, settings);
}

bool mb_case_is_repeat(const mb_run_t *run, uint64_t index, json_t *seen) {
    if (!run->command.benchmark->skips_repeats) {
        return false;
    }
    mb_case_t c;
    mb_settings_t settings;
    mb_case_load(run, index, &c, &settings);
    char name[MB_MESSAGE_SIZE];
    mb_format_pairs(c.params, name, sizeof name);
    mb_case_release(&c);
    bool is_repeat = json_object_get(seen, name) != NULL;
    json_object_set_new(seen, name, json_true());
    return is_repeat;
}

int mb_case_find_exact_ranks(const mb_case_t *c) {
    return (int)json_integer_value(json_object_get(c->facts, "ranks"));
}

bool mb_case_needs_runtime(const mb_run_t *run, const mb_case_t *c) {
    const mb_runtime_t *runtime = run->command.benchmark->runtime;
    return runtime != NULL && strcmp(mb_json_get_text(c->facts, "runtime"), runtime->name) == 0;
}

void mb_case_name_curve(mb_case_t *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(c->curve, sizeof c->curve, format, arguments);
    va_end(arguments);
}

void mb_case_name_ranks(mb_case_t *c) {
    json_object_set_new(c->facts, "any_ranks", json_true()); /* so that a plan can tell */
    if (c->ranks != 0) {
        json_object_set_new(c->params, "ranks", json_integer(c->ranks));
    }
}

void mb_case_release(mb_case_t *c) {
    free(c->config);
    json_decref(c->params);
    json_decref(c->facts);
    json_decref(c->observed);
}

mb_needs_t mb_case_find_needs(const mb_run_t *run, const mb_case_t *c) {
    mb_needs_t needs = {.threads = 1, .communicators = run->command.benchmark->without_mpi ? 0 : 1};
    run->command.benchmark->state_needs(c, &needs);
    return needs;
}

void mb_case_name_error(const mb_case_t *c, mb_error_t *error) {
    char name[MB_MESSAGE_SIZE / 2];
    mb_format_pairs(c->params, name, sizeof name);
    mb_error_set(error, "case %s: %s", name, error->message);
}
