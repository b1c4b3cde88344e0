# mb_add_library(<name> <sources>... [LIBRARIES <targets>...])
function(mb_add_library name)
  cmake_parse_arguments(arg "" "" LIBRARIES ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES})
endfunction()

# mb_add_benchmark(<name> <sources>... [LIBRARIES <targets>...])
function(mb_add_benchmark name)
  cmake_parse_arguments(arg "" "" LIBRARIES ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE mb_harness ${arg_LIBRARIES})
  install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_BINDIR})
  set_property(GLOBAL APPEND PROPERTY MB_PROGRAMS ${name})
endfunction()

# mb_add_helper(<name> <sources>... [LIBRARIES <targets>...]): only the driver runs it.
function(mb_add_helper name)
  cmake_parse_arguments(arg "" "" LIBRARIES ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/matchbench)
  install(TARGETS ${name} DESTINATION libexec/matchbench)
endfunction()

# mb_leave_out(<missing library> <programs>...), so that the driver can say why they are absent.
function(mb_leave_out library)
  foreach(name IN LISTS ARGN)
    set_property(GLOBAL APPEND PROPERTY MB_LEFT_OUT "\"${name}\": \"${library}\"")
  endforeach()
endfunction()
