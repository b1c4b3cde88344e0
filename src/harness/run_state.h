/* What the steps of one run share. */
#ifndef MB_HARNESS_RUN_STATE_H
#define MB_HARNESS_RUN_STATE_H

#include "harness/common/command.h"
#include "harness/environment/offload.h"
#include "harness/environment/placement.h"
#include "harness/probe.h"

typedef struct {
    mb_modes_t modes;
    mb_command_t command;
    mb_machine_t machine;
    mb_library_t library;
    const mb_probe_t *probe; /* NULL where none is loaded */
    mb_error_t why_no_probe;
    mb_probe_level_t probe_level;
    mb_offload_t offload;
    uint64_t most_threads; /* that any case needs on this rank */
    bool needs_runtime;    /* in any case */
    uint64_t seed_offset;  /* of the turn in progress */
    json_t *runtime_environment;
} mb_run_t;

#endif
