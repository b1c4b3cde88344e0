# Open MPI 5 has these calls but reports MPI 3.1, so only a link can tell.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(MPI_Psend_init mpi.h MB_HAVE_NATIVE_PARTITIONED)

mb_add_library(mb_partitioned_calls calls.c LIBRARIES finepoints mb_harness)
target_include_directories(mb_partitioned_calls PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
mb_add_benchmark(partitioned conformance.c conformance_cases.c main.c modes.c timing.c
  LIBRARIES mb_partitioned_calls)
if(MB_HAVE_NATIVE_PARTITIONED)
  target_compile_definitions(mb_partitioned_calls PUBLIC MB_HAVE_NATIVE_PARTITIONED)
else()
  message(STATUS "This MPI has no MPI_Psend_init, so the native partitioned modes are left out")
endif()
