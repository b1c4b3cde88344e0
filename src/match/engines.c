#include "match/engines.h"

#include <string.h>

#define ADDRESS(name) &mb_match_##name,

const mb_match_engine_t *const mb_match_engines[] = {MB_EACH_ENGINE(ADDRESS) NULL};

const mb_match_engine_t *mb_match_find_engine(const char *name) {
    for (const mb_match_engine_t *const *engine = mb_match_engines; *engine != NULL; engine++) {
        if (strcmp((*engine)->name, name) == 0) {
            return *engine;
        }
    }
    return NULL;
}
