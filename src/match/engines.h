#ifndef MB_MATCH_ENGINES_H
#define MB_MATCH_ENGINES_H

#include "matchbench/match.h"

/*
 * The one list of engines. The engine NAME is `mb_match_NAME`, in a file of this folder. MPI_T
 * gives an engine's position here as its number, so new engines go at the end.
 */
#define MB_EACH_ENGINE(ENGINE) ENGINE(list) ENGINE(hash) ENGINE(four) ENGINE(bins) ENGINE(auto)

#define MB_DECLARE_ENGINE(name) extern const mb_match_engine_t mb_match_##name;
MB_EACH_ENGINE(MB_DECLARE_ENGINE)

#endif
