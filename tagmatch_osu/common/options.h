/* OSU's flags and the paper's variations, as pieces of an option table. */
#ifndef MB_OSU_OPTIONS_H
#define MB_OSU_OPTIONS_H

#include <limits.h>

#include "common/osu.h"
#include "osu/flags.h"

extern const char *const mb_osu_wildcard_names[];
extern const char *const mb_osu_wildcard_kind_names[];
extern const char *const mb_osu_buffer_names[];

#define MB_OSU_FIELD(field) .offset = offsetof(mb_osu_config_t, field)

/* clang-format off */
#define MB_OSU_UNSUPPORTED(name, short_name, type)                                                 \
    {(name), (type), MB_OSU_FIELD(unsupported), .letter = (short_name), .parse = mb_osu_refuse,    \
     .help = "an OSU flag that is not supported; exits 77"}

#define MB_OSU_VARIATIONS                                                                          \
    {"depth", MB_OPT_COUNT, MB_OSU_FIELD(depth), "0", .param = "depth",                            \
     .traits = {.plain = "0", .axis = true, .title = "depth, receives"},                           \
     .help = "filler receives that wait ahead of the matching one, on both ranks"},                \
    {"collisions", MB_OPT_REAL, MB_OSU_FIELD(collisions), "0", .param = "collisions", .max = 100,  \
     .traits = {.plain = "0", .axis = true, .alongside = true, .title = "collisions, %"},          \
     .help = "percentage of the fillers that share the timed tag's bucket in UCX"},                \
    {"filler-size", MB_OPT_SIZE, MB_OSU_FIELD(filler_size), "8", .param = "filler_size",           \
     .traits = {.plain = "8"},                                                                     \
     .max = INT_MAX, .help = "bytes in each filler's own buffer"},                                 \
    {"any-source", MB_OPT_FLAG, MB_OSU_FIELD(any_source), .param = "any_source",                   \
     .help = "the fillers take MPI_ANY_SOURCE"},                                                   \
    {"wildcard", MB_OPT_CHOICE, MB_OSU_FIELD(wildcard), "none", .param = "wildcard",               \
     .traits = {.plain = "none"},                                                                  \
     .choices = mb_osu_wildcard_names,                                                             \
     .help = "one wildcard receive, matched before the timing or after it"},                       \
    {"wildcard-kind", MB_OPT_CHOICE, MB_OSU_FIELD(wildcard_kind), "tag", .param = "wildcard_kind", \
     .choices = mb_osu_wildcard_kind_names, .help = "MPI_ANY_TAG or MPI_ANY_SOURCE"},              \
    {"prepost", MB_OPT_FLAG, MB_OSU_FIELD(prepost), .param = "prepost",                            \
     .help = "post every receive, with its own buffer, before its message is sent"},               \
    {"cold-cache", MB_OPT_FLAG, MB_OSU_FIELD(cold_cache), .param = "cold_cache",                   \
     .help = "empty the caches before each iteration, outside the timed part"},                    \
    {"bare", MB_OPT_FLAG, MB_OSU_FIELD(bare),                                                      \
     .help = "also time the simplest possible loop, to show what the harness costs"}

#define MB_OSU_WINDOW_FLAGS                                                                        \
    {"window-size", MB_OPT_COUNT, MB_OSU_FIELD(window), "64", .param = "window", .letter = 'W',    \
     .traits = {.plain = "64"},                                                                    \
     .min = 1, .max = 1 << 20, .help = "messages to send before waiting"},                         \
    {"buffer-num", MB_OPT_CHOICE, MB_OSU_FIELD(buffers), "single", .param = "buffers",             \
     .traits = {.plain = "single"},                                                                \
     .letter = 'b', .choices = mb_osu_buffer_names,                                                \
     .help = "one buffer for a whole window, or one for each message"}

/* Last in a table, so that the size varies fastest. */
#define MB_OSU_FLAGS                                                                               \
    {"validation", MB_OPT_FLAG, MB_OSU_FIELD(validation), .param = "validation", .letter = 'c',    \
     .traits = {.treatment = true},                                                                \
     .help = "check the data of every iteration, outside the timed part"},                         \
    {"tail-lat", MB_OPT_FLAG, MB_OSU_FIELD(tail), .param = "tail", .letter = 'z',                  \
     .traits = {.treatment = true},                                                                \
     .help = "time each iteration, and add the 50th, 90th and 99th percentiles"},                  \
    {"iterations", MB_OPT_COUNT, MB_OSU_FIELD(iterations), .letter = 'i', .min = 1,                \
     .max = MB_OSU_MAX_ITERATIONS, .help = "timed iterations in each trial (default: OSU's)"},     \
    {"skip", MB_OPT_TEXT, MB_OSU_FIELD(skip), .letter = 'x',                                       \
     .help = "iterations to run before each trial's timing (default: OSU's)"},                     \
    {"size", MB_OPT_SIZE, MB_OSU_FIELD(size), "1:4M", .param = "size", .max = INT_MAX,             \
     .traits = {.axis = true},                                                                     \
     .help = "message sizes, exactly as listed"},                                                  \
    {"message-size", MB_OPT_SIZE, .is_alias = true, .letter = 'm', .max = INT_MAX,                 \
     .parse = mb_osu_parse_sizes, .help = "message sizes as OSU takes them: MAX, MIN:MAX or MIN:"},\
    {"buffer-location", MB_OPT_TEXT, MB_OSU_FIELD(unsupported), .positional = true,                \
     .parse = mb_osu_parse_location, .help = "OSU's trailing H H; device buffers exit 77"},        \
    MB_OSU_UNSUPPORTED("accelerator", 'd', MB_OPT_TEXT),                                           \
    MB_OSU_UNSUPPORTED("mem-limit", 'M', MB_OPT_TEXT),                                             \
    MB_OSU_UNSUPPORTED("validation-warmup", 'u', MB_OPT_TEXT),                                     \
    MB_OSU_UNSUPPORTED("type", 'T', MB_OPT_TEXT),                                                  \
    MB_OSU_UNSUPPORTED("ddt", 'D', MB_OPT_TEXT),                                                   \
    MB_OSU_UNSUPPORTED("graph", 'G', MB_OPT_TEXT),                                                 \
    MB_OSU_UNSUPPORTED("papi", 'P', MB_OPT_TEXT),                                                  \
    MB_OSU_UNSUPPORTED("session", 'I', MB_OPT_FLAG),                                               \
    MB_OSU_UNSUPPORTED("full", 'f', MB_OPT_FLAG)
/* clang-format on */

#endif
