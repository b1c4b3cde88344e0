/* What the files of match_sim share. */
#ifndef MB_SIM_MATCH_SIM_H
#define MB_SIM_MATCH_SIM_H

#include "match/engines.h"
#include "matchbench/benchmark.h"

/*
 * The default of --engine must be a constant, so the preprocessor builds it. That gives
 * ",list,hash,...", and the default is that string from its second character on.
 */
#define MB_SIM_COMMA_AND_NAME(name) "," #name
#define MB_SIM_COMMAS_AND_ENGINES MB_EACH_ENGINE(MB_SIM_COMMA_AND_NAME)
#define MB_SIM_WITHOUT_FIRST_COMMA(text) (&(text)[1])
#define MB_SIM_ALL_ENGINES MB_SIM_WITHOUT_FIRST_COMMA(MB_SIM_COMMAS_AND_ENGINES)

/* The first metrics are the times of the four paths, by mb_outcome_t. */
enum { MB_SIM_TIME = MB_OUTCOME_COUNT, MB_SIM_ITEMS, MB_SIM_BYTES };

extern const char *mb_sim_engine_names[]; /* every engine, "uthash", and NULL */
extern const mb_benchmark_t mb_sim_replay;
extern const mb_match_engine_t mb_sim_uthash;
extern const mb_reporter_t mb_sim_reporter;

#endif
