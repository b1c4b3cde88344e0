/* The course of one run. */
#include <inttypes.h>

#include "core/launcher.h"
#include "harness/cases.h"
#include "harness/common/job.h"
#include "harness/output/help.h"
#include "harness/output/output.h"
#include "harness/plan.h"
#include "harness/preflight.h"
#include "harness/session.h"
#include "harness/trials.h"
#include "harness/turns.h"
#include "harness/watchdog.h"

/* The options that need no MPI. Under a launcher only its first rank answers them. */
static mb_status_t answer_question(const mb_run_t *run, mb_error_t *error) {
    const mb_command_t *command = &run->command;
    if (mb_launcher_read().rank > 0) {
        return MB_OK;
    }
    if (command->settings.help) {
        mb_print_help(command);
    } else if (command->settings.version) {
        printf("%s (matchbench) %s\n", command->benchmark->name, MB_VERSION);
    } else if (command->settings.describe) {
        mb_print_description(command);
    } else {
        return mb_plan_show(run, error);
    }
    return MB_OK;
}

/* The other cases still run after one has failed. A failure outranks a refusal as the verdict. */
static mb_status_t run_cases(mb_run_t *run, mb_error_t *error) {
    mb_status_t status = MB_OK;
    uint64_t failures = 0;
    mb_watchdog_enter_phase(NULL);
    json_t *seen = json_object();
    for (uint64_t index = 0; index < run->command.case_count; index++) {
        if (mb_case_is_repeat(run, index, seen)) {
            continue;
        }
        mb_error_t case_error;
        mb_status_t case_status = mb_case_run(run, index, &case_error);
        failures += case_status != MB_OK;
        if (case_status != MB_OK && status != MB_FAILED && status != case_status) {
            status = case_status;
            *error = case_error;
        }
    }
    json_decref(seen);
    if (failures > 1) {
        mb_error_set(error, "%s (and %" PRIu64 " more cases)", error->message, failures - 1);
    }
    return status;
}

static mb_status_t run_job(mb_run_t *run, mb_error_t *error) {
    MB_TRY(mb_job_agree(mb_machine_load(&run->machine, error), error));
    if (mb_job_max(run->needs_runtime)) {
        run->runtime_environment = json_object();
        mb_job_start_runtime(run->command.benchmark->runtime, run->runtime_environment);
    }
    if (mb_job.started) {
        mb_library_observe(&run->library);
        run->probe = mb_probe_connect(&run->library, &run->why_no_probe);
    }
    mb_offload_observe(&run->library, &run->offload);
    if (run->command.settings.turns) {
        return mb_turns_serve(run, error);
    }
    MB_TRY(mb_cases_begin(run, error));
    return run_cases(run, error);
}

static int run_program(mb_modes_t modes, int argc, char **argv) {
    static mb_run_t run;
    const mb_settings_t *settings = &run.command.settings;
    mb_error_t error = {""};
    run.modes = modes;
    mb_status_t status = mb_command_parse_modes(&run.command, &modes, argc, argv, &error);
    const mb_benchmark_t *benchmark = run.command.benchmark;
    mb_output_set_program(benchmark->name);

    bool needs_no_cases = settings->help || settings->version || settings->describe;
    if (status == MB_OK && !needs_no_cases) {
        status = mb_preflight_check_input(&run, &error);
    }
    bool uses_mpi = !benchmark->without_mpi;
    if (status == MB_OK && (needs_no_cases || settings->plan)) {
        status = answer_question(&run, &error);
    } else if (status == MB_OK || (uses_mpi && mb_launcher_read().has_launcher)) {
        /* Bad input starts MPI too, so that only rank 0 prints the message. */
        status = status == MB_OK ? mb_watchdog_start(settings->timeout, &error) : status;
        if (uses_mpi) {
            mb_job_start(benchmark->threaded);
            mb_job.startup.peak_bytes = mb_find_peak_memory();
        }
        status = mb_job_agree(status, &error);
        status = status == MB_OK ? run_job(&run, &error) : status;
    }

    /* Results and the verdict are out before MPI_Finalize, which may crash or hang. */
    mb_output_finish(status, error.message);
    if (status != MB_OK && mb_job.rank == 0) {
        mb_output_print_error(error.message);
    }
    fflush(stdout);
    mb_watchdog_enter_phase("shut-down");
    if (run.probe != NULL) {
        run.probe->disconnect();
    }
    mb_session_finish();
    mb_job_finish(benchmark->name, status, run.command.settings.json != NULL);
    mb_watchdog_stop();
    json_decref(run.runtime_environment);
    mb_machine_release(&run.machine);
    mb_command_release(&run.command);
    return (int)status;
}

int mb_run(const mb_benchmark_t *benchmark, int argc, char **argv) {
    return run_program((mb_modes_t){.usual = benchmark}, argc, argv);
}

int mb_run_either(const mb_benchmark_t *usual, const char *option, const mb_benchmark_t *other,
                  int argc, char **argv) {
    return run_program((mb_modes_t){usual, option, other}, argc, argv);
}
