/* partitioned --conformance: each check on each library, as a table of passes. */
#include "conformance.h"

#include <string.h>

#include "matchbench/json_text.h"
#include "matchbench/table.h"

enum { FINEPOINTS, NATIVE };

typedef struct {
    int library, transport, check;
    double limit;
    bool conformance;
} config_t;

static const char *const library_names[] = {"finepoints", "native", NULL};

static const mb_option_t options[] = {
    {"conformance", MB_OPT_FLAG, offsetof(config_t, conformance), .help = "selects this mode"},
    {"library", MB_OPT_CHOICE, offsetof(config_t, library),
     MB_HAS_NATIVE ? "finepoints,native" : "finepoints", .param = "library",
     .choices = library_names, .help = "whose calls to check"},
    {"transport", MB_OPT_CHOICE, offsetof(config_t, transport), "auto", .param = "transport",
     .choices = mb_transport_names, .help = "of finepoints"},
    {"check", MB_OPT_CHOICE, offsetof(config_t, check),
     "several-peers,many-rounds,poll-arrival,early-ready,other-division,free-unstarted",
     .param = "check", .choices = mb_check_names, .help = "the programs to run"},
    {"limit", MB_OPT_REAL, offsetof(config_t, limit), "10", .min = 1, .max = 86400,
     .help = "seconds for each check; --timeout ends a call that never returns"},
    {0},
};

static const mb_metric_t no_metrics[] = {{0}};

static mb_status_t validate(mb_case_t *c) {
    const config_t *config = c->config;
    if (c->ranks == 1) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "needs 2 ranks or more; start it with mpirun -np 3");
    }
    if (config->library == NATIVE && !MB_HAS_NATIVE) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "--library native: " MB_WHY_NO_NATIVE);
    }
    return MB_OK;
}

static void state_needs(const mb_case_t *c, mb_needs_t *needs) {
    (void)c;
    needs->bytes = 4 << 20;
}

static mb_status_t setup(mb_case_t *c) {
    const config_t *config = c->config;
    return config->library == FINEPOINTS ? mb_set_up_finepoints(c, config->transport) : MB_OK;
}

static void do_nothing(mb_case_t *c) {
    (void)c;
}

/* The MPI matches its own partitions out of sight, where an abandoned request can spoil the next.
 */
static void note_earlier_native_failure(mb_case_t *c, mb_status_t status) {
    static int has_failed;
    if (has_failed && status != MB_OK) {
        mb_error_t cause = c->error;
        mb_error_set(&c->error, "%s, after an earlier failure; confirm it alone with --check",
                     cause.message);
    }
    has_failed |= status != MB_OK;
    MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_LOR, mb_control_comm());
}

static mb_status_t verify(mb_case_t *c) {
    const config_t *config = c->config;
    mb_check_t check = {
        .calls = config->library == FINEPOINTS ? &mb_finepoints_calls : &mb_native_calls,
        .comm = mb_case_comms(c)[0],
        .rank = c->rank,
        .ranks = c->ranks,
        .deadline = MPI_Wtime() + config->limit,
        .error = &c->error,
    };
    /* An error in a call on a request may be raised on the world. */
    MPI_Errhandler usual;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &usual);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(check.comm, MPI_ERRORS_RETURN);
    mb_check_functions[config->check](&check);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, usual);
    MPI_Errhandler_free(&usual);
    if (config->library == NATIVE) {
        note_earlier_native_failure(c, check.status);
    }
    return check.status;
}

static void print_run(const json_t *run) {
    mb_table_print_run(run);
    if (!MB_HAS_NATIVE) {
        printf("# native is not checked: " MB_WHY_NO_NATIVE "\n");
    }
    printf("%-12s%-11s%-16s%s\n", "library", "transport", "check", "result");
}

static void print_case(const json_t *record, const json_t *swept, const mb_metric_t *metrics) {
    (void)swept;
    (void)metrics;
    const json_t *params = json_object_get(record, "params");
    const char *status = mb_json_get_text(record, "status");
    const char *library = mb_json_get_text(params, "library");
    printf("%-12s%-11s%-16s%s%s\n", library,
           strcmp(library, "native") == 0 ? "-" : mb_json_get_text(params, "transport"),
           mb_json_get_text(params, "check"),
           strcmp(status, "ok") == 0       ? "pass"
           : strcmp(status, "failed") == 0 ? "FAIL: "
                                           : "not run: ",
           mb_json_get_text(record, "reason"));
}

static const mb_reporter_t pass_table = {print_run, print_case};

const mb_benchmark_t mb_partitioned_conformance = {
    .name = "partitioned",
    .summary = "With --conformance: runs programs that have broken partitioned calls before.",
    .ranks = "2 or more; 3 give each rank two different peers",
    .threaded = true,
    .trials = "1",
    .warmup = "0",
    .options = options,
    .config_size = sizeof(config_t),
    .metrics = no_metrics,
    .reporter = &pass_table,
    .validate = validate,
    .state_needs = state_needs,
    .setup = setup,
    .prepare = do_nothing,
    .trial = do_nothing,
    .verify = verify,
    .teardown = do_nothing,
};
