# scripts/build-probe builds the probes of src/probe into Open MPI and UCX.

mb_add_library(mb_core
  core/option_values.c core/options.c core/payload.c core/statistics.c core/status.c core/values.c
  LIBRARIES m)

mb_add_library(mb_stencil stencil/counts.c stencil/plan.c LIBRARIES mb_core)

# Globbed, as in scripts/build-probe, so that both build the same engines.
file(GLOB match_sources CONFIGURE_DEPENDS match/*.c)
mb_add_library(mb_match ${match_sources})

mb_add_library(mb_harness
  harness/cases.c harness/descriptor.c harness/plan.c
  harness/command.c harness/comms.c harness/environment.c harness/help.c
  harness/job.c harness/library.c harness/measurement.c harness/offload.c harness/output.c
  harness/placement.c harness/preflight.c harness/probe.c harness/probe_ob1.c harness/probe_ucx.c
  harness/resources.c harness/run.c harness/table.c harness/text.c harness/trials.c
  harness/warnings.c harness/watchdog.c harness/windows.c
  LIBRARIES mb_core mb_match MPI::MPI_C OpenMP::OpenMP_C Threads::Threads PkgConfig::HWLOC
            PkgConfig::JANSSON ${CMAKE_DL_LIBS})
target_include_directories(mb_harness PRIVATE ${PROJECT_BINARY_DIR}/generated)
string(REGEX REPLACE "[\"\\\\;]" "'" recorded_flags "${MATCHBENCH_RECORDED_FLAGS}")
target_compile_definitions(mb_harness PRIVATE
  MB_VERSION="${PROJECT_VERSION}"
  MB_COMPILER="${MATCHBENCH_RECORDED_COMPILER}"
  MB_COMPILER_FLAGS="${recorded_flags}")

mb_add_library(mb_halo halo/cases.c halo/exchange.c halo/team.c halo/verify.c
  LIBRARIES mb_harness mb_stencil)

if(TARGET OpenSHMEM::OpenSHMEM)
  mb_add_library(mb_openshmem openshmem/runtime.c LIBRARIES OpenSHMEM::OpenSHMEM mb_harness)
endif()

add_subdirectory(finepoints)

mb_add_library(mb_trace trace/files.c trace/reader.c trace/replay.c trace/writer.c
  LIBRARIES mb_core mb_match Threads::Threads)

# matchbench profile preloads this where the probe cannot be used.
add_library(matchbench_pmpi MODULE trace/files.c probe/pmpi/counts.c
  probe/pmpi/wrappers.c probe/store.c)
target_link_libraries(matchbench_pmpi PRIVATE mb_match MPI::MPI_C Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(matchbench_pmpi mb_match PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
set_target_properties(matchbench_pmpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS matchbench_pmpi DESTINATION ${CMAKE_INSTALL_LIBDIR})

mb_add_library(mb_sim sim/simulation.c sim/workload.c LIBRARIES mb_match mb_stencil)
mb_add_benchmark(match_sim sim/match_sim.c sim/replaying.c sim/report.c
  LIBRARIES mb_sim mb_trace)
if(UTHASH_INCLUDE_DIR)
  target_sources(match_sim PRIVATE sim/uthash_baseline.c)
  target_include_directories(match_sim SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
  target_compile_definitions(match_sim PRIVATE MB_HAVE_UTHASH)
endif()
