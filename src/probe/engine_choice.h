/* The variables that choose an engine, for both probes and for the benchmarks. */
#ifndef MB_PROBE_ENGINE_CHOICE_H
#define MB_PROBE_ENGINE_CHOICE_H

#include <stdbool.h>
#include <stdlib.h>

#define MB_ENGINE_VARIABLE "MATCHBENCH_ENGINE"
/* It wins over the other, and mpirun takes it to every host by itself. */
#define MB_OMPI_ENGINE_VARIABLE "OMPI_MCA_pml_ob1_match_engine"

/* NULL where that variable is unset or empty. */
static inline const char *mb_read_engine_variable(const char *variable) {
    const char *name = getenv(variable);
    return name == NULL || name[0] == '\0' ? NULL : name;
}

/* The engine that our own variable chooses, or NULL if it does not decide. */
static inline const char *mb_find_own_engine_choice(void) {
    bool is_overruled = mb_read_engine_variable(MB_OMPI_ENGINE_VARIABLE) != NULL;
    return is_overruled ? NULL : mb_read_engine_variable(MB_ENGINE_VARIABLE);
}

static inline const char *mb_name_deciding_engine_variable(void) {
    return mb_find_own_engine_choice() != NULL ? MB_ENGINE_VARIABLE : MB_OMPI_ENGINE_VARIABLE;
}

/* Whether a program must end, rather than go on without the engine that it was asked for. */
static inline bool mb_is_engine_required(void) {
    return mb_read_engine_variable("MATCHBENCH_UCX_REQUIRE_ENGINE") != NULL;
}

#endif
