/*
 * How the library's entry points are made. Each call has both its names, because Fortran bindings
 * go straight to PMPI_, and each passes on to the next library's same name, so other tools still
 * work. A call that another tool or MPI makes from inside one of these is not counted again.
 */
#ifndef MB_PROBE_PMPI_WRAP_H
#define MB_PROBE_PMPI_WRAP_H

#include <dlfcn.h>

#include "probe/pmpi/pmpi.h"

/* clang-format off */
#define WRAP_AS(function, symbol, looking, parameters, arguments, before, after)                   \
    __attribute__((visibility("default"))) int function parameters {                               \
        static __typeof__(function) *_Atomic next;                                                 \
        if (next == NULL) {                                                                        \
            next = __extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, symbol);                \
        }                                                                                          \
        if (mb_pmpi_call.is_inside) {                                                              \
            return next arguments;                                                                 \
        }                                                                                          \
        mb_pmpi_enter(looking, __builtin_return_address(0));                                       \
        before; /* NOLINT(bugprone-macro-parentheses) */                                           \
        int code = next arguments;                                                                 \
        after; /* NOLINT(bugprone-macro-parentheses) */                                            \
        mb_pmpi_leave(looking);                                                                    \
        return code;                                                                               \
    }

/* `before` and `after` are statements. The second sees the call's `code`. */
#define WRAP_AROUND(call, looking, parameters, arguments, before, after)                           \
    WRAP_AS(MPI_##call, "MPI_" #call, looking, parameters, arguments, before, after)               \
    WRAP_AS(PMPI_##call, "PMPI_" #call, looking, parameters, arguments, before, after)

/* Only a call that succeeded is known to have had valid arguments. */
#define WRAP(call, looking, parameters, arguments, note)                                           \
    WRAP_AROUND(call, looking, parameters, arguments, (void)0,                                     \
                code == MPI_SUCCESS ? (note) : (void)0)
/* clang-format on */

#endif
