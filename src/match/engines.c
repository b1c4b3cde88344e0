#include "match/engines.h"

#include <string.h>

/* MPI_T gives an engine's position here as its number, so new engines go at the end. */
const mb_match_engine_t *const mb_match_engines[] = {
    &mb_match_list, &mb_match_hash, &mb_match_four, &mb_match_bins, &mb_match_auto, NULL,
};

const mb_match_engine_t *mb_match_find_engine(const char *name) {
    for (const mb_match_engine_t *const *engine = mb_match_engines; *engine != NULL; engine++) {
        if (strcmp((*engine)->name, name) == 0) {
            return *engine;
        }
    }
    return NULL;
}
