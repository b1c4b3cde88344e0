# Installs the harness for benchmarks outside this tree, with a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

# Each comes before those that it calls, as a linker needs them.
set(pc_libraries "")
foreach(part harness stencil match core)
  set_target_properties(mb_${part} PROPERTIES EXPORT_NAME ${part} OUTPUT_NAME matchbench_${part})
  install(TARGETS mb_${part} EXPORT matchbench DESTINATION ${CMAKE_INSTALL_LIBDIR})
  string(APPEND pc_libraries " -lmatchbench_${part}")
endforeach()
target_compile_features(mb_harness INTERFACE c_std_11)
add_library(matchbench::harness ALIAS mb_harness)
install(DIRECTORY include/matchbench DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/matchbench)
install(EXPORT matchbench NAMESPACE matchbench:: FILE matchbenchTargets.cmake
        DESTINATION ${package_dir})
configure_file(cmake/matchbenchConfig.cmake.in package/matchbenchConfig.cmake @ONLY)
write_basic_package_version_file(package/matchbenchConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/matchbenchConfig.cmake
              ${PROJECT_BINARY_DIR}/package/matchbenchConfigVersion.cmake
        DESTINATION ${package_dir})

# Relative to the file itself, so that it holds under "cmake --install --prefix".
file(RELATIVE_PATH pc_to_headers
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/matchbench.pc.in package/matchbench.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/matchbench.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
