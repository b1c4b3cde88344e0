/* The command line of one run: the benchmark's own options and those that all share. */
#ifndef MB_HARNESS_COMMAND_H
#define MB_HARNESS_COMMAND_H

#include "harness/common/descriptor.h"

#define MB_SCHEMA_VERSION 1

typedef enum { MB_PLACEMENT_SPREAD, MB_PLACEMENT_NONE } mb_placement_t;

typedef struct {
    const char *json;
    uint64_t trials;
    uint64_t warmup;
    uint64_t seed;
    double timeout;
    bool details;
    bool plan;
    uint64_t plan_ranks; /* 0 for as many as each case needs */
    bool help;
    bool version;
    bool describe;
    bool turns;
    int probe;  /* mb_probe_level_t, or -1 for the default */
    int engine; /* position in mb_engine_names, or -1 for the default */
    uint64_t bins;
    bool hints;
    bool session;
    int placement;
} mb_settings_t;

enum { MB_SET_OWN, MB_SET_MATCHING, MB_SET_GENERAL, MB_SET_COUNT };

typedef struct {
    const mb_benchmark_t *benchmark;
    int argc;
    char **argv;
    mb_option_set_t sets[MB_SET_COUNT];
    mb_option_t general_options[MB_MAX_OPTIONS]; /* with this benchmark's defaults */
    mb_settings_t settings;                      /* of the first case */
    uint64_t case_count;
    bool plans_a_job; /* --plan-ranks was given */
    json_t *descriptor;
} mb_command_t;

/* "stock", then every engine, then NULL. Filled by mb_command_parse. */
extern const char *mb_engine_names[];

/* Release the command whatever this returns. */
mb_status_t mb_command_parse(mb_command_t *command, const mb_benchmark_t *benchmark, int argc,
                             char **argv, mb_error_t *error);
void mb_command_release(mb_command_t *command);

/* What mb_run_either was given. A program with one mode has only `usual`. */
typedef struct {
    const mb_benchmark_t *usual;
    const char *option;
    const mb_benchmark_t *other;
} mb_modes_t;

/* Parses for the mode that the command line asks for. Release the command whatever this returns. */
mb_status_t mb_command_parse_modes(mb_command_t *command, const mb_modes_t *modes, int argc,
                                   char **argv, mb_error_t *error);

/* Stores the option values of one case. */
void mb_command_select_case(const mb_command_t *command, uint64_t index, void *config,
                            mb_settings_t *settings);

/* Whether --json names standard output. */
bool mb_command_prints_records(const mb_command_t *command);

/* The names of the params that have more than one value. */
json_t *mb_command_list_swept(const mb_command_t *command);

#endif
