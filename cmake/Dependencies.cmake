find_package(MPI 3.1 REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.0)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)

find_path(UTHASH_INCLUDE_DIR uthash.h)
if(NOT UTHASH_INCLUDE_DIR)
  message(STATUS "uthash.h was not found, so match_sim has no uthash baseline")
endif()

# GCC takes MPICH's MPI_STATUSES_IGNORE, a pointer with the value 1, for an empty array.
target_compile_options(MPI::MPI_C INTERFACE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
