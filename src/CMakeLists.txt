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

mb_add_library(mb_trace trace/files.c trace/reader.c trace/replay.c trace/writer.c
  LIBRARIES mb_core mb_match Threads::Threads)

# matchbench profile preloads this where the probe cannot be used, and to trace calls.
file(GLOB pmpi_sources CONFIGURE_DEPENDS probe/pmpi/*.c)
add_library(matchbench_pmpi MODULE ${pmpi_sources} calls/writer.c probe/clock.c probe/store.c
  trace/files.c)
target_include_directories(matchbench_pmpi PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(matchbench_pmpi PRIVATE mb_match MPI::MPI_C Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(matchbench_pmpi mb_match PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
set_target_properties(matchbench_pmpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS matchbench_pmpi DESTINATION ${CMAKE_INSTALL_LIBDIR})

mb_add_library(mb_calls calls/memory.c calls/merge.c calls/queues.c calls/ranked_list.c
  calls/reader.c calls/replay.c calls/tally.c LIBRARIES mb_core mb_match)

# The driver's helper, so it stays out of bin/.
add_executable(replay_calls calls/replay_calls.c)
target_link_libraries(replay_calls PRIVATE mb_calls PkgConfig::MATCHBENCH_JANSSON)
set_target_properties(replay_calls PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/matchbench)
install(TARGETS replay_calls DESTINATION libexec/matchbench)

mb_add_library(mb_sim sim/simulation.c sim/workload.c LIBRARIES mb_match mb_stencil)
mb_add_benchmark(match_sim sim/match_sim.c sim/replaying.c sim/report.c
  LIBRARIES mb_sim mb_trace)
if(UTHASH_INCLUDE_DIR)
  target_sources(match_sim PRIVATE sim/uthash_baseline.c)
  target_include_directories(match_sim SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
  target_compile_definitions(match_sim PRIVATE MB_HAVE_UTHASH)
endif()
