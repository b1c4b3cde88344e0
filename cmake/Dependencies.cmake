find_package(MPI 3.1 REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MATCHBENCH_HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.0)
pkg_check_modules(MATCHBENCH_JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)

find_path(UTHASH_INCLUDE_DIR uthash.h)
if(NOT UTHASH_INCLUDE_DIR)
  message(STATUS "uthash.h was not found, so match_sim has no uthash baseline")
endif()

# The wrapper's full path. Links stay, because Open MPI's acts on the name that it is called by.
set(MATCHBENCH_MPICC "${MPI_C_COMPILER}")
if(NOT MPI_C_COMPILER)
  set(MATCHBENCH_MPICC "") # MPI was found without a wrapper
elseif(NOT IS_ABSOLUTE "${MPI_C_COMPILER}")
  get_filename_component(MATCHBENCH_MPICC "${MPI_C_COMPILER}" PROGRAM)
endif()

# Open MPI 5 has the partitioned calls but reports MPI 3.1, so only a link can tell.
include(CheckSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(MPI_Psend_init mpi.h MB_HAVE_NATIVE_PARTITIONED)
cmake_pop_check_state()
if(NOT MB_HAVE_NATIVE_PARTITIONED)
  message(STATUS "This MPI has no MPI_Psend_init, so the native partitioned modes are left out")
endif()

# GCC takes MPICH's MPI_STATUSES_IGNORE, a pointer with the value 1, for an empty array.
target_compile_options(MPI::MPI_C INTERFACE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
