/*
 * How the recorder's entry points are made. Each passes its call on to the next library's function
 * of the same name, so other tools still work.
 */
#ifndef MB_PROBE_PMPI_WRAP_H
#define MB_PROBE_PMPI_WRAP_H

#include "probe/pmpi/calls.h"

/* Those that know a function's arguments. They enter themselves as the library is loaded. */
extern mb_entry_point_t mb_wrappers[MB_FUNCTIONS][MB_NAMES];

/* clang-format off */
#define MB_DEFINE_WRAPPER(prefix, name, parameters, ...)                                           \
    static int wrap_##prefix##_##name parameters {                                                 \
        __typeof__(&PMPI_##name) next =                                                            \
            (__typeof__(&PMPI_##name))mb_next[MB_FUNCTION_##name][MB_AS_##prefix];                 \
        __VA_ARGS__                                                                                \
    }                                                                                              \
    __attribute__((constructor)) static void enter_##prefix##_##name(void) {                       \
        mb_wrappers[MB_FUNCTION_##name][MB_AS_##prefix] =                                          \
            (mb_entry_point_t)wrap_##prefix##_##name;                                              \
    }

/* The body sees the function to pass the call on to as `next`. */
#define WRAP_WITH(name, parameters, ...)                                                           \
    MB_DEFINE_WRAPPER(MPI, name, parameters, __VA_ARGS__)                                          \
    MB_DEFINE_WRAPPER(PMPI, name, parameters, __VA_ARGS__)

/* `before` and `after` are statements. Both see the `call`, and the second sees its `code`. */
#define WRAP_AROUND(name, parameters, arguments, before, after)                                    \
    WRAP_WITH(name, parameters,                                                                    \
        MB_UNTIL_END_OF_SCOPE mb_call_in_progress_t call = {NULL};                                 \
        if (!mb_call_enter(&call, MB_FUNCTION_##name, MB_OWN_RETURN)) {                            \
            return next arguments;                                                                 \
        }                                                                                          \
        before; /* NOLINT(bugprone-macro-parentheses) */                                           \
        int code = next arguments;                                                                 \
        after; /* NOLINT(bugprone-macro-parentheses) */                                            \
        return code;)

/* Only a call that succeeded is known to have had valid arguments. */
#define WRAP(name, parameters, arguments, note)                                                    \
    WRAP_AROUND(name, parameters, arguments, (void)0, code == MPI_SUCCESS ? (note) : (void)0)
/* clang-format on */

#endif
