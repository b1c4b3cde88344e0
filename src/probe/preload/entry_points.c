/* MPI's entry points in the preloaded library. Each jumps on, and so leaves no frame. */
#include "probe/preload/connecting.h"

/* Each target begins as a function that connects, and puts the real one in its own place. */
/* clang-format off */
#define DEFINE_AS(prefix, name, parameters, arguments)                                             \
    static int first_##prefix##_##name parameters;                                                 \
    static __typeof__(first_##prefix##_##name) *_Atomic to_##prefix##_##name =                     \
        first_##prefix##_##name;                                                                   \
    EXPORTED int prefix##_##name parameters {                                                      \
        return to_##prefix##_##name arguments;                                                     \
    }                                                                                              \
    static int first_##prefix##_##name parameters {                                                \
        to_##prefix##_##name =                                                                     \
            (__typeof__(&prefix##_##name))mb_connect_for(MB_FUNCTION_##name, MB_AS_##prefix);      \
        return to_##prefix##_##name arguments;                                                     \
    }
#define DEFINE(name, manner, bytes, flow, signature, parameters, arguments)                        \
    DEFINE_AS(MPI, name, parameters, arguments) DEFINE_AS(PMPI, name, parameters, arguments)

MB_MPI_FUNCTIONS(DEFINE)
/* clang-format on */

/* The harness calls this around a trial, where it finds it. */
EXPORTED void matchbench_mark_count(bool begins) {
    if (mb_is_connected && mb_connection.mark_count != NULL) {
        mb_connection.mark_count(begins);
    }
}
