# The same sources for each model. Only the folder that supplies window.h differs.
function(add_one_sided prefix folder)
  mb_add_library(mb_${prefix} onesided/cases.c onesided/data.c onesided/kernel.c
    onesided/shares.c onesided/stream.c ${folder}/bare.c ${folder}/window.c
    LIBRARIES mb_smb ${ARGN})
  target_include_directories(mb_${prefix} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${folder})
  foreach(kernel latency bw msgrate)
    mb_add_benchmark(${prefix}_${kernel} ${kernel}.c LIBRARIES mb_${prefix})
  endforeach()
endfunction()

add_one_sided(rma rma)
if(TARGET mb_openshmem)
  add_one_sided(shmem openshmem mb_openshmem)
else()
  mb_leave_out(OpenSHMEM shmem_bw shmem_latency shmem_msgrate)
endif()
