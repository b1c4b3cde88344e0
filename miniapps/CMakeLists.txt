mb_add_library(mb_app common/app.c common/block.c LIBRARIES mb_harness)
target_include_directories(mb_app PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

mb_add_library(mb_exchange exchange/backend.c exchange/exchange.c exchange/partitioned.c
  exchange/rma.c exchange/sends.c LIBRARIES mb_app mb_partitioned_calls)
if(TARGET mb_openshmem)
  target_sources(mb_exchange PRIVATE exchange/openshmem.c)
  target_link_libraries(mb_exchange PUBLIC mb_openshmem)
endif()

mb_add_library(mb_solver solver/cases.c solver/cg.c solver/ghosts.c LIBRARIES mb_exchange)
mb_add_benchmark(mini_cg mini_cg.c LIBRARIES mb_solver)
mb_add_benchmark(mini_fe mini_fe.c LIBRARIES mb_solver)
mb_add_benchmark(mini_moc moc/mini_moc.c moc/sweep.c LIBRARIES mb_exchange)
mb_add_benchmark(mini_particles particles/mail.c particles/mini_particles.c particles/parcels.c
  particles/tracking.c particles/vaults.c LIBRARIES mb_app)

find_package(LAPACK QUIET)
if(LAPACK_FOUND)
  mb_add_benchmark(mini_cholesky cholesky/factor.c cholesky/kernels.c cholesky/mini_cholesky.c
    LIBRARIES mb_app ${LAPACK_LIBRARIES})
else()
  message(STATUS "BLAS and LAPACK were not found, so mini_cholesky is left out")
  mb_leave_out(LAPACK mini_cholesky)
endif()
