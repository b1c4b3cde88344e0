/*
 * One process's profile: a header, and then a row for each communicator, each in a block of its
 * own. The driver's profiling/layout.py takes the layout from this very text, so keep the
 * structures and constants to the plain C that it describes. A change needs a new version.
 *
 * These calls are thread-safe. The caller serialises its updates of one row.
 */
#ifndef MB_PROBE_STORE_H
#define MB_PROBE_STORE_H

#include <stdbool.h>

#include "matchbench/counters.h"
#include "matchbench/match.h"

#define MB_PROFILE_MAGIC "MBPROFIL"

enum { MB_PROFILE_VERSION = 1, MB_PROFILE_BLOCK = 2048, MB_PROFILE_MAX_ROWS = 4096 };

typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t rank, ranks;
    uint64_t elapsed_ns; /* from MPI's start to its end, or to the latest sign of life */
    uint64_t has_finished;
    uint64_t rows;
    uint64_t communicators_left_out;
    char source[16]; /* "probe" or "pmpi" */
    char host[80];
} mb_profile_header_t;

typedef struct {
    uint64_t items, max_depth, time_ns;
    mb_histogram_t depths;
} mb_profile_searches_t;

/* A freed communicator's row goes on with the next that is made in the same place. */
typedef struct {
    uint64_t id, size, communicators;
    uint64_t receives, probes, cancels, any_source, any_tag; /* the program's own */
    uint64_t lengths[MB_QUEUE_COUNT], longest[MB_QUEUE_COUNT];
    uint64_t bytes;
    mb_histogram_t sizes;
    mb_profile_searches_t searches[MB_OUTCOME_COUNT];
    char engine[16], name[64], origin[160];
} mb_profile_row_t;

/* Returns false where the file cannot be made, and the program then runs unprofiled. */
bool mb_profile_open(const char *folder, const char *source, int rank, int ranks);
void mb_profile_note_time(void);
void mb_profile_finish(void);
void mb_profile_resume(void); /* for a session that starts after the last one has ended */

/* NULL where the profile is not open or has no more room. */
mb_profile_row_t *mb_profile_claim_row(uint64_t id, uint64_t size);
void mb_profile_release_row(mb_profile_row_t *row);
uint32_t mb_profile_number_row(const mb_profile_row_t *row);

static inline void mb_profile_add_message(mb_profile_row_t *row, uint64_t bytes) {
    row->bytes += bytes;
    mb_histogram_add(&row->sizes, bytes);
}

static inline void mb_profile_lengthen(mb_profile_row_t *row, mb_queue_id_t queue) {
    if (++row->lengths[queue] > row->longest[queue]) {
        row->longest[queue] = row->lengths[queue];
    }
}

#endif
