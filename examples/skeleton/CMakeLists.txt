# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where matchbench is installed> && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(skeleton LANGUAGES C)

# An unoptimised benchmark would measure itself.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

# This also finds the MPI that the harness was built with.
find_package(matchbench REQUIRED)

add_executable(skeleton skeleton.c)
target_link_libraries(skeleton PRIVATE matchbench::harness)
