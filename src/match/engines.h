#ifndef MB_MATCH_ENGINES_H
#define MB_MATCH_ENGINES_H

#include "matchbench/match.h"

extern const mb_match_engine_t mb_match_list;

#endif
