# scripts/build-probe builds the probes of src/probe into Open MPI and UCX.

mb_add_library(mb_core
  core/option_values.c core/options.c core/payload.c core/statistics.c core/status.c core/values.c
  LIBRARIES m)

mb_add_library(mb_stencil stencil/counts.c stencil/plan.c LIBRARIES mb_core)

# Globbed, as in scripts/build-probe, so that both build the same engines.
file(GLOB match_sources CONFIGURE_DEPENDS match/*.c)
mb_add_library(mb_match ${match_sources})

add_subdirectory(harness)

mb_add_library(mb_osu osu/flags.c osu/rows.c LIBRARIES mb_harness)
mb_add_library(mb_smb smb/patterns.c smb/rows.c LIBRARIES mb_harness)

mb_add_library(mb_halo halo/cases.c halo/exchange.c halo/faces.c halo/team.c halo/verify.c
  LIBRARIES mb_harness mb_partitioned_calls mb_stencil)

if(TARGET OpenSHMEM::OpenSHMEM)
  mb_add_library(mb_openshmem openshmem/runtime.c LIBRARIES OpenSHMEM::OpenSHMEM mb_harness)
endif()

add_subdirectory(finepoints)

mb_add_library(mb_partitioned_calls partitioned/calls.c LIBRARIES finepoints mb_harness)
if(MB_HAVE_NATIVE_PARTITIONED)
  target_compile_definitions(mb_partitioned_calls PUBLIC MB_HAVE_NATIVE_PARTITIONED)
endif()

mb_add_library(mb_trace trace/copies.c trace/files.c trace/reader.c trace/replay.c trace/writer.c
  LIBRARIES mb_core mb_match Threads::Threads)

mb_add_library(mb_sampling sampling/libraries.c LIBRARIES mb_match ${CMAKE_DL_LIBS})

# matchbench profile preloads the first of these, which loads the second: see preload/connection.h.
file(GLOB preload_sources CONFIGURE_DEPENDS probe/preload/*.c)
add_library(matchbench_pmpi MODULE ${preload_sources})
target_include_directories(matchbench_pmpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
file(GLOB pmpi_sources CONFIGURE_DEPENDS probe/pmpi/*.c)
add_library(matchbench_recorder MODULE ${pmpi_sources} calls/writer.c probe/clock.c probe/store.c
  trace/copies.c trace/files.c)
target_link_libraries(matchbench_recorder PRIVATE mb_sampling MPI::MPI_C rt)
if(MB_HAVE_NATIVE_PARTITIONED)
  target_compile_definitions(matchbench_recorder PRIVATE MB_HAVE_NATIVE_PARTITIONED)
endif()
# So that a call also ends when a C++ error handler throws through it.
target_compile_options(matchbench_recorder PRIVATE -fexceptions)
add_dependencies(matchbench_pmpi matchbench_recorder)
foreach(library matchbench_pmpi matchbench_recorder)
  target_include_directories(${library} PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(${library} PRIVATE $<$<C_COMPILER_ID:GNU,Clang>:-fno-plt>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endforeach()
set_target_properties(matchbench_pmpi matchbench_recorder mb_match mb_sampling PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

mb_add_library(mb_calls calls/memory.c calls/merge.c calls/queues.c calls/ranked_list.c
  calls/reader.c calls/replay.c calls/tally.c LIBRARIES mb_core mb_match)

mb_add_helper(replay_calls calls/replay_calls.c LIBRARIES mb_calls PkgConfig::MATCHBENCH_JANSSON)

file(GLOB mapping_sources CONFIGURE_DEPENDS map_code/*.c)
mb_add_helper(map_code ${mapping_sources}
  LIBRARIES mb_sampling MPI::MPI_C PkgConfig::MATCHBENCH_JANSSON Threads::Threads m rt)
if(MB_HAVE_NATIVE_PARTITIONED)
  target_compile_definitions(map_code PRIVATE MB_HAVE_NATIVE_PARTITIONED)
endif()

mb_add_library(mb_sim sim/simulation.c sim/workload.c LIBRARIES mb_match mb_stencil)
mb_add_benchmark(match_sim sim/match_sim.c sim/replaying.c sim/report.c
  LIBRARIES mb_sim mb_trace)
if(UTHASH_INCLUDE_DIR)
  target_sources(match_sim PRIVATE sim/uthash_baseline.c)
  target_include_directories(match_sim SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
  target_compile_definitions(match_sim PRIVATE MB_HAVE_UTHASH)
endif()
