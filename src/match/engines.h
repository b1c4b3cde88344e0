#ifndef MB_MATCH_ENGINES_H
#define MB_MATCH_ENGINES_H

#include "matchbench/match.h"

extern const mb_match_engine_t mb_match_list;
extern const mb_match_engine_t mb_match_hash;
extern const mb_match_engine_t mb_match_four;
extern const mb_match_engine_t mb_match_bins;
extern const mb_match_engine_t mb_match_auto;

#endif
