set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Installed programs must find the same MPI that they were built with.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# An unoptimised benchmark would measure itself.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

add_compile_definitions(_GNU_SOURCE)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  # Tables name only the fields that they set.
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
                      -Wno-missing-field-initializers)
  if(MATCHBENCH_WERROR)
    add_compile_options(-Werror)
  endif()
endif()

set(MATCHBENCH_RECORDED_COMPILER "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(MATCHBENCH_RECORDED_FLAGS "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(MATCHBENCH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
  string(APPEND MATCHBENCH_RECORDED_FLAGS " -fsanitize=address,undefined")
endif()
string(STRIP "${MATCHBENCH_RECORDED_FLAGS}" MATCHBENCH_RECORDED_FLAGS)
