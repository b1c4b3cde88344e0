/* Reads the patched UCX under Open MPI's pml ucx. */
#include "harness/common/job.h"
#include "harness/common/remedy.h"
#include "harness/probes/reader.h"
#include "matchbench/ucx_probe.h"
#include "matchbench/ucx_tags.h"

enum { LEARNING_TAG = 12345 };

struct mb_meter {
    uint64_t context;
    mb_match_counts_t counts;
    const uint32_t *arrivals;
    uint32_t arrivals_before_tally;
};

static mb_ucx_probe_t *ucx;
/* UCX sees this table only while it is in use, because its hooks are cheapest without one. */
static mb_match_counts_t **by_context;

static bool explain_absence(const mb_library_t *library, mb_error_t *why) {
    if (strcmp(library->pml, "ucx") != 0) {
        return false;
    }
    mb_error_set(why, "pml ucx matches inside UCX, whose probe is not loaded; %s",
                 mb_choose_remedy("run scripts/build-probe --ucx and source its env.sh"));
    return true;
}

static bool connect(const mb_library_t *library) {
    ucx = strcmp(library->pml, "ucx") == 0 ? mb_library_find_ucx_probe() : NULL;
    if (ucx == NULL) {
        return false;
    }
    ucx->context_mask = MB_UCX_CONTEXT_MASK;
    by_context = calloc(MB_UCX_CONTEXT_MASK + 1, sizeof(mb_match_counts_t *));
    ucx->tally_by_context = calloc(MB_UCX_CONTEXT_MASK + 1, sizeof(mb_match_tally_t *));
    if (by_context == NULL || ucx->tally_by_context == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    return true;
}

static void disconnect(void) {
    mb_match_tally_t **tallies = ucx->tally_by_context;
    mb_ucx_count_into(ucx, NULL);
    ucx->tally_by_context = NULL;
    free(by_context);
    free(tallies);
}

static void describe_rank(json_t *rank) {
    json_object_set_new(rank, "probe_clock_floor_ns",
                        json_integer((json_int_t)ucx->prepare_clock()));
}

static void select_engine(const char *engine, mb_probe_level_t level, uint32_t bins) {
    (void)bins;
    ucx->wants_engine = strcmp(engine, MB_UCX_ENGINE) == 0;
    ucx->timed = level == MB_PROBE_TIME;
}

/*
 * UCX knows a communicator only as some bits of each tag. One MPI_Iprobe shows which bits this one
 * has, and proves that Open MPI packs tags as ucx_tags.h says.
 */
static mb_meter_t *open_meter(MPI_Comm comm, mb_case_t *c) {
    int found;
    mb_match_counts_t **before = ucx->by_context;
    mb_ucx_count_into(ucx, by_context);
    MPI_Iprobe(c->rank, LEARNING_TAG, comm, &found, MPI_STATUS_IGNORE);
    mb_ucx_count_into(ucx, before);
    uint64_t context = ucx->latest_receive_tag & MB_UCX_CONTEXT_MASK;
    if (ucx->latest_receive_tag != mb_ucx_pack_tag(LEARNING_TAG, c->rank, context)) {
        mb_abandon(MB_UNSUPPORTED,
                   "this Open MPI packs UCX tags in a way that the probe does not know");
    }
    mb_meter_t *meter = malloc(sizeof *meter);
    if (meter == NULL) {
        mb_abandon(MB_FAILED, "out of memory");
    }
    *meter = (mb_meter_t){.context = context, .arrivals = ucx->latest_arrivals};
    c->engine = mb_ucx_name_engine(ucx);
    c->search = mb_ucx_uses_engine(ucx) ? MB_SEARCH_UNKNOWN
                : ucx->one_bucket       ? MB_SEARCH_ONE_LIST
                                        : MB_SEARCH_UCX_BUCKETS;
    if (ucx->wants_engine && ucx->why_no_engine != NULL) {
        json_object_set_new(c->observed, "why_no_engine", json_string(ucx->why_no_engine));
    }
    return meter;
}

static bool is_engine_in_use(void) {
    return mb_ucx_uses_engine(ucx);
}

static void close_meter(mb_meter_t *meter) {
    by_context[meter->context] = NULL;
    ucx->tally_by_context[meter->context] = NULL;
    free(meter);
}

static void begin(mb_meter_t *meter) {
    memset(&meter->counts, 0, sizeof meter->counts);
    by_context[meter->context] = &meter->counts;
    mb_ucx_count_into(ucx, by_context);
}

static void end(mb_meter_t *meter, mb_match_counts_t *since_begin) {
    by_context[meter->context] = NULL;
    mb_ucx_count_into(ucx, NULL); /* the harness ends all its meters together */
    *since_begin = meter->counts;
}

static void set_tally(mb_meter_t *meter, mb_match_tally_t *tally) {
    mb_match_tally_t *earlier = ucx->tally_by_context[meter->context];
    if (earlier != NULL) {
        earlier->in_software += (uint32_t)(*meter->arrivals - meter->arrivals_before_tally);
    }
    meter->arrivals_before_tally = *meter->arrivals;
    ucx->tally_by_context[meter->context] = tally;
}

const mb_probe_t mb_ucx_probe = {
    .name = "ucx",
    .only_engine = MB_UCX_ENGINE,
    .counts_apart = true,
    .explain_absence = explain_absence,
    .connect = connect,
    .disconnect = disconnect,
    .describe_rank = describe_rank,
    .select = select_engine,
    .open = open_meter,
    .is_engine_in_use = is_engine_in_use,
    .close = close_meter,
    .begin = begin,
    .end = end,
    .set_tally = set_tally,
};
