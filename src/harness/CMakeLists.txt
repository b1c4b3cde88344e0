file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
mb_add_library(mb_harness ${sources}
  LIBRARIES mb_stencil mb_match mb_core MPI::MPI_C OpenMP::OpenMP_C Threads::Threads
            PkgConfig::MATCHBENCH_HWLOC PkgConfig::MATCHBENCH_JANSSON ${CMAKE_DL_LIBS})
target_include_directories(mb_harness PRIVATE ${PROJECT_BINARY_DIR}/generated)
string(REGEX REPLACE "[\"\\\\;]" "'" recorded_flags "${MATCHBENCH_RECORDED_FLAGS}")
target_compile_definitions(mb_harness PRIVATE
  MB_VERSION="${PROJECT_VERSION}"
  MB_COMPILER="${MATCHBENCH_RECORDED_COMPILER}"
  MB_COMPILER_FLAGS="${recorded_flags}")

# Each file of probes/ is one probe's reader, so a new one has no list to join.
file(GLOB reader_sources CONFIGURE_DEPENDS probes/*.c)
set(readers "")
foreach(source IN LISTS reader_sources)
  get_filename_component(name ${source} NAME_WE)
  string(APPEND readers " READER(${name})")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/probe_readers.h @ONLY CONTENT
"/* Generated from the names of the files in src/harness/probes. */
#define MB_EACH_PROBE_READER(READER)@readers@
")
