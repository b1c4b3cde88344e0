cmake_minimum_required(VERSION 3.18)
project(matchbench VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Benchmarks of what threads do to MPI communication")

option(MATCHBENCH_WERROR "Treat warnings as errors" OFF)
option(MATCHBENCH_SANITIZE "Build with ASan and UBSan" OFF)
option(MATCHBENCH_OPENSHMEM "Build the OpenSHMEM programs where this MPI has OpenSHMEM" ON)
option(MATCHBENCH_TESTS "Build the tests" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Manifest.cmake)
include(cmake/MpiFunctions.cmake)
include(cmake/OffloadRequests.cmake)
include(cmake/OpenSHMEM.cmake)
include(cmake/Targets.cmake)
include(cmake/TuningVariables.cmake)

add_subdirectory(src)
include(cmake/Package.cmake)

# Every other folder here that calls mb_add_benchmark is built, so a new one has no list to join.
file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
list(REMOVE_ITEM folders src tests)
foreach(folder IN LISTS folders)
  file(STRINGS ${folder}/CMakeLists.txt calls REGEX "mb_add_benchmark")
  if(calls)
    add_subdirectory(${folder})
  endif()
endforeach()
mb_write_manifest()

if(MATCHBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY examples/skeleton DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples OPTIONAL)
