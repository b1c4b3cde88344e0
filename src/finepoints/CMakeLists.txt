include(CMakePackageConfigHelpers)

# In layers: each line's files call only those of the lines above.
add_library(finepoints
  onward.c
  support.c layout.c
  window.c ranges.c registry.c
  wire.c
  sender.c receiver.c
  rounds.c
  meeting.c
  progress.c
  setup.c ready.c requests.c
  init.c request_arrays.c)
add_library(finepoints::finepoints ALIAS finepoints)
set_target_properties(finepoints PROPERTIES
  POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(finepoints
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(finepoints PUBLIC MPI::MPI_C PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/finepoints)
install(TARGETS finepoints EXPORT finepoints DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(EXPORT finepoints NAMESPACE finepoints:: FILE finepointsTargets.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(finepointsConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/finepointsConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/finepointsConfigVersion.cmake
        DESTINATION ${package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/include/matchbench/finepoints.h
              ${PROJECT_SOURCE_DIR}/include/matchbench/finepoints_mpi4.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/matchbench)

# Relative to the file itself, so that it holds under "cmake --install --prefix".
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/finepoints.pc.in finepoints.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/finepoints.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
