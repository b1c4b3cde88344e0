#include "harness/common/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "matchbench/match.h"
#include "probe/engine_choice.h"

enum {
    MAX_ENGINES = 32,
    MAX_ROUNDS = 1000000,
    MAX_PLANNED_RANKS = 1 << 20,
    MAX_TIMEOUT = 30 * 24 * 3600
};

const char *mb_engine_names[MAX_ENGINES + 2] = {"stock"};
static const char *const placement_names[] = {"spread", "none", NULL};

#define SETTING(field) .offset = offsetof(mb_settings_t, field)

static const mb_option_t matching_options[] = {
    {"engine", MB_OPT_CHOICE, SETTING(engine), .choices = mb_engine_names, .param = "engine",
     .traits = {.treatment = true, .alongside = true},
     .help = "matching engine; all but stock need the probe"},
    {"bins", MB_OPT_COUNT, SETTING(bins), .min = 1, .max = MB_MATCH_MAX_BINS, .param = "bins",
     .traits = {.treatment = true}, .help = "buckets of the bins engine (default 1021)"},
    {"hints", MB_OPT_FLAG, SETTING(hints), .param = "hints", .traits = {.treatment = true},
     .help = "assert no wildcards on the measured communicator"},
    {"session-hints", MB_OPT_FLAG, SETTING(session), .param = "session_hints",
     .traits = {.treatment = true},
     .help = "give those hints to an MPI session, and take the communicator from it"},
    {"probe", MB_OPT_CHOICE, SETTING(probe), .choices = mb_probe_level_names,
     .help = "what to count (default: depth where the probe is loaded, else off)"},
    {"placement", MB_OPT_CHOICE, SETTING(placement), "spread", .choices = placement_names,
     .help = "spread gives each thread its own CPU, or failing that each rank"},
    {0},
};

enum { TRIALS_POSITION, WARMUP_POSITION };
static const char plan_ranks_option[] = "plan-ranks";

static const mb_option_t general_options[] = {
    {"trials", MB_OPT_COUNT, SETTING(trials), .min = 1, .max = MAX_ROUNDS,
     .help = "measured trials of each case"},
    {"warmup", MB_OPT_COUNT, SETTING(warmup), .max = MAX_ROUNDS,
     .help = "trials to run and drop first"},
    {"seed", MB_OPT_COUNT, SETTING(seed), "1", .help = "seed of every random order"},
    {"timeout", MB_OPT_REAL, SETTING(timeout), "300", .max = MAX_TIMEOUT,
     .help = "seconds without progress that end the job with status 124; 0 for no limit"},
    {"json", MB_OPT_TEXT, SETTING(json), .is_control = true,
     .help = "append JSON Lines to this file; - prints them in place of the table"},
    {"details", MB_OPT_FLAG, SETTING(details),
     .help = "in a sweep, print every metric and histogram of every case"},
    {"plan", MB_OPT_FLAG, SETTING(plan), .is_control = true,
     .help = "show the cases and their facts; run nothing"},
    {plan_ranks_option, MB_OPT_COUNT, SETTING(plan_ranks), .max = MAX_PLANNED_RANKS,
     .is_control = true,
     .help = "with --plan: check the cases for a job of N ranks; 0 for as many as each needs"},
    {"take-turns", MB_OPT_FLAG, SETTING(turns), .is_control = true,
     .help = "for the driver: sleep, and measure what standard input asks for"},
    {"describe", MB_OPT_FLAG, SETTING(describe), .is_control = true,
     .help = "print options and metrics as JSON"},
    {"version", MB_OPT_FLAG, SETTING(version), .is_control = true, .help = "print the version"},
    {"help", MB_OPT_FLAG, SETTING(help), .is_control = true, .letter = 'h',
     .help = "print this help"},
    {0},
};

static void prepare_tables(mb_command_t *command) {
    static const mb_option_t no_options[] = {{0}};
    const mb_benchmark_t *benchmark = command->benchmark;
    for (int i = 0; i < MAX_ENGINES && mb_match_engines[i] != NULL; i++) {
        mb_engine_names[i + 1] = mb_match_engines[i]->name;
    }
    memcpy(command->general_options, general_options, sizeof general_options);
    command->general_options[TRIALS_POSITION].fallback =
        benchmark->trials != NULL ? benchmark->trials : "1";
    command->general_options[WARMUP_POSITION].fallback = benchmark->warmup;
    command->sets[MB_SET_OWN].table = benchmark->options;
    command->sets[MB_SET_MATCHING].table = benchmark->without_mpi ? no_options : matching_options;
    command->sets[MB_SET_GENERAL].table = command->general_options;
}

/* The variables that steer other people's programs also steer ours, unless a flag is given. */
static mb_status_t read_probe_variables(mb_option_set_t *set, mb_error_t *error) {
    const char *const variables[][2] = {{"engine", mb_name_deciding_engine_variable()},
                                        {"bins", "OMPI_MCA_pml_ob1_match_bins"},
                                        {"probe", "OMPI_MCA_pml_ob1_match_probe"}};
    for (int i = 0; set->table[i].name != NULL; i++) {
        for (size_t v = 0; v < sizeof variables / sizeof *variables; v++) {
            const char *text = getenv(variables[v][1]);
            if (text != NULL && !set->given[i] &&
                strcmp(set->table[i].name, variables[v][0]) == 0 &&
                mb_option_parse_values(&set->table[i], text, &set->values[i], error) != MB_OK) {
                return MB_FAIL(error, MB_BAD_INPUT, "%s: %s", variables[v][1], error->message);
            }
        }
    }
    return MB_OK;
}

static void store_settings(const mb_command_t *command, uint64_t index, mb_settings_t *settings) {
    *settings = (mb_settings_t){.probe = -1, .engine = -1};
    mb_options_store(&command->sets[MB_SET_MATCHING], index, settings);
    mb_options_store(&command->sets[MB_SET_GENERAL], 0, settings);
}

static bool was_given(const mb_option_set_t *set, const char *name) {
    for (int i = 0; set->table[i].name != NULL; i++) {
        if (strcmp(set->table[i].name, name) == 0) {
            return set->given[i];
        }
    }
    return false;
}

mb_status_t mb_command_parse(mb_command_t *command, const mb_benchmark_t *benchmark, int argc,
                             char **argv, mb_error_t *error) {
    *command = (mb_command_t){.benchmark = benchmark, .argc = argc, .argv = argv};
    MB_TRY(mb_descriptor_check(benchmark, error));
    prepare_tables(command);
    MB_TRY(
        mb_descriptor_build(benchmark, command->sets, MB_SET_COUNT, &command->descriptor, error));
    MB_TRY(mb_options_parse(command->sets, MB_SET_COUNT, argc, argv, error));
    MB_TRY(read_probe_variables(&command->sets[MB_SET_MATCHING], error));
    store_settings(command, 0, &command->settings);
    if (benchmark->measures_once && command->settings.trials != 1) {
        return MB_FAIL(
            error, MB_BAD_INPUT,
            "--trials must be 1, because a launch gives one sample; launch it again for more");
    }
    command->plans_a_job = was_given(&command->sets[MB_SET_GENERAL], plan_ranks_option);
    if (command->plans_a_job && !command->settings.plan) {
        return MB_FAIL(error, MB_BAD_INPUT,
                       "--plan-ranks needs --plan; a real job gets its ranks from the launcher");
    }
    command->case_count =
        mb_saturating_multiply(mb_options_count_cases(&command->sets[MB_SET_OWN]),
                               mb_options_count_cases(&command->sets[MB_SET_MATCHING]));
    if (command->case_count > MB_MAX_CASES) {
        return MB_FAIL(error, MB_BAD_INPUT, "the lists span %" PRIu64 " cases; the limit is %d",
                       command->case_count, MB_MAX_CASES);
    }
    return MB_OK;
}

static mb_status_t choose_mode(const mb_modes_t *modes, int argc, char **argv, bool *wants_other,
                               mb_error_t *error) {
    MB_TRY(mb_descriptor_check(modes->usual, error));
    MB_TRY(mb_descriptor_check(modes->other, error));
    /* The options of both modes, so that no option's value is taken for an option. */
    const mb_option_set_t sets[] = {
        {modes->usual->options}, {modes->other->options}, {matching_options}, {general_options}};
    return mb_options_peek(sets, sizeof sets / sizeof *sets, modes->option, argc, argv, wants_other,
                           error);
}

mb_status_t mb_command_parse_modes(mb_command_t *command, const mb_modes_t *modes, int argc,
                                   char **argv, mb_error_t *error) {
    bool wants_other = false;
    *command = (mb_command_t){.benchmark = modes->usual};
    if (modes->other != NULL) {
        MB_TRY(choose_mode(modes, argc, argv, &wants_other, error));
    }
    return mb_command_parse(command, wants_other ? modes->other : modes->usual, argc, argv, error);
}

void mb_command_release(mb_command_t *command) {
    for (int set = 0; set < MB_SET_COUNT; set++) {
        mb_options_release(&command->sets[set]);
    }
    json_decref(command->descriptor);
    command->descriptor = NULL;
}

bool mb_command_prints_records(const mb_command_t *command) {
    return command->settings.json != NULL && strcmp(command->settings.json, "-") == 0;
}

/* Engines vary fastest, so that a sweep measures them side by side. */
void mb_command_select_case(const mb_command_t *command, uint64_t index, void *config,
                            mb_settings_t *settings) {
    uint64_t matching_cases = mb_options_count_cases(&command->sets[MB_SET_MATCHING]);
    mb_options_store(&command->sets[MB_SET_OWN], index / matching_cases, config);
    store_settings(command, index % matching_cases, settings);
}

json_t *mb_command_list_swept(const mb_command_t *command) {
    json_t *names = json_array();
    for (const mb_option_set_t *set = command->sets; set < command->sets + MB_SET_COUNT; set++) {
        for (int i = 0; set->table[i].name != NULL; i++) {
            if (set->values[i].count > 1) {
                json_array_append_new(names, json_string(set->table[i].param));
            }
        }
    }
    return names;
}
