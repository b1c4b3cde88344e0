/* What the message-rate programs share with the Sandia MPI Micro-Benchmarks (SMB). */
#ifndef MB_SMB_H
#define MB_SMB_H

#include "matchbench/benchmark_mpi.h"

#define MB_SMB_MAX_PEERS 1024
#define MB_SMB_MAX_MESSAGES (1 << 20)

typedef struct {
    uint64_t peers, iterations, messages, size, cache, ranks_per_node;
    bool machine_readable;
    int pattern; /* the first of every program's is single-direction */
} mb_smb_config_t;

/*
 * For the table of a config whose first member is an mb_smb_config_t. The pattern goes last.
 * `apart` is the apart_on trait of the size and the pattern.
 */
#define MB_SMB_FIELD(name) offsetof(mb_smb_config_t, name)
/* clang-format off */
#define MB_SMB_OPTIONS(pattern_names, all_patterns, apart)                                         \
    {"peers", MB_OPT_COUNT, MB_SMB_FIELD(peers), .param = "peers", .letter = 'p', .min = 1,        \
     .max = MB_SMB_MAX_PEERS, .help = "of each rank (default 6, or all other nodes if fewer)"},    \
    {"iterations", MB_OPT_COUNT, MB_SMB_FIELD(iterations), "128", .param = "iterations",           \
     .letter = 'i', .min = 1, .max = INT32_MAX, .help = "exchanges in each trial"},                \
    {"messages", MB_OPT_COUNT, MB_SMB_FIELD(messages), "128", .param = "messages", .letter = 'm',  \
     .traits = {.axis = true},                                                                     \
     .min = 1, .max = MB_SMB_MAX_MESSAGES, .help = "to each peer in each exchange"},               \
    {"size", MB_OPT_SIZE, MB_SMB_FIELD(size), "8", .param = "size", .letter = 's',                 \
     .traits = {.axis = true, .apart_on = (apart)},                                                \
     .max = INT32_MAX, .help = "of one message"},                                                  \
    {"cache", MB_OPT_SIZE, MB_SMB_FIELD(cache), "8M", .param = "cache", .letter = 'c',             \
     .help = "memory written before each exchange, to clear the caches"},                          \
    {"ranks-per-node", MB_OPT_COUNT, MB_SMB_FIELD(ranks_per_node), "1",                            \
     .param = "ranks_per_node", .letter = 'n', .min = 1, .max = INT32_MAX,                         \
     .help = "peers are multiples of this many ranks away"},                                       \
    {"machine-readable", MB_OPT_FLAG, MB_SMB_FIELD(machine_readable), .letter = 'o',               \
     .help = "print SMB's one line of numbers in place of the table"},                             \
    {"pattern", MB_OPT_CHOICE, MB_SMB_FIELD(pattern), all_patterns, .param = "pattern",            \
     .traits = {.apart_on = (apart)},                                                              \
     .choices = (pattern_names), .help = "who sends to whom, and in what order"}
/* clang-format on */

enum { MB_SMB_SINGLE_DIRECTION };

/* clang-format off */
#define MB_SMB_RATE_METRICS                                                                        \
    {"message_rate", "1/s", "messages that one rank sends and receives in a second",               \
     .higher_is_better = true, .main = true, .title = "message rate"},                             \
    {"job_message_rate", "1/s", "messages of all ranks in a second, each counted once",            \
     .higher_is_better = true, .title = "message rate of the job"}
/* clang-format on */

enum { MB_SMB_RATE, MB_SMB_JOB_RATE, MB_SMB_METRICS };

/* Step j sends to targets[j] and receives from origins[j]. */
typedef struct {
    int target_count, origin_count;
    int targets[MB_SMB_MAX_PEERS], origins[MB_SMB_MAX_PEERS];
} mb_peers_t;

/* patterns.c. Completes the config, and refuses what the job or 64 bits cannot hold. */
mb_status_t mb_smb_validate(mb_case_t *c);
uint64_t mb_smb_count_steps(const mb_smb_config_t *config);
void mb_smb_find_peers(const mb_smb_config_t *config, int rank, int ranks, mb_peers_t *peers);
void mb_smb_clear_caches(const mb_smb_config_t *config, unsigned char *scratch);

/* Collective. Gives the two rates, from the mean time of the ranks that took part. */
void mb_smb_sample_rates(mb_case_t *c, const mb_peers_t *peers, double seconds);

/* rows.c. For validate: under -o, asks for the settings, then `extra`, then this metric. */
void mb_smb_ask_for_line(mb_case_t *c, const char *extra, const char *metric);
extern const mb_reporter_t mb_smb_reporter;

#endif
