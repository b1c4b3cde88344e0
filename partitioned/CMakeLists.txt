# Open MPI 5 has these calls but reports MPI 3.1, so only a link can tell.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(MPI_Psend_init mpi.h MB_HAVE_NATIVE_PARTITIONED)

mb_add_benchmark(partitioned calls.c conformance.c conformance_cases.c main.c modes.c timing.c
  LIBRARIES finepoints)
if(MB_HAVE_NATIVE_PARTITIONED)
  target_compile_definitions(partitioned PRIVATE MB_HAVE_NATIVE_PARTITIONED)
else()
  message(STATUS "This MPI has no MPI_Psend_init, so partitioned has no native mode")
endif()
