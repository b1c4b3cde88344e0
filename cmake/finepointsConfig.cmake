include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS C)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/finepointsTargets.cmake)
