mb_add_library(mb_tagmatch
  common/bare.c common/buffers.c common/cases.c common/fillers.c common/pingpong.c common/rounds.c
  common/tags.c common/window.c
  LIBRARIES mb_osu)
target_include_directories(mb_tagmatch PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

foreach(name tagmatch_bw tagmatch_latency tagmatch_latency_mt tagmatch_mbw_mr)
  mb_add_benchmark(${name} ${name}.c LIBRARIES mb_tagmatch)
endforeach()
