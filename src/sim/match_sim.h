/* What the files of match_sim share. */
#ifndef MB_SIM_MATCH_SIM_H
#define MB_SIM_MATCH_SIM_H

#include "match/engines.h"
#include "matchbench/benchmark.h"

/* ",list,hash,...". Without its first character, it is a list that --engine takes. */
#define MB_SIM_COMMA_AND_NAME(name) "," #name
#define MB_SIM_COMMAS_AND_ENGINES MB_EACH_ENGINE(MB_SIM_COMMA_AND_NAME)
#define MB_SIM_ALL_ENGINES (&MB_SIM_COMMAS_AND_ENGINES[1])

/* The first metrics are the times of the four paths, by mb_outcome_t. */
enum { MB_SIM_TIME = MB_OUTCOME_COUNT, MB_SIM_ITEMS, MB_SIM_BYTES };

extern const char *mb_sim_engine_names[]; /* every engine, "uthash", and NULL */
extern const mb_benchmark_t mb_sim_replay;
extern const mb_match_engine_t mb_sim_uthash;
extern const mb_reporter_t mb_sim_reporter;

#endif
