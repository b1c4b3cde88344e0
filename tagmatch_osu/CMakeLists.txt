mb_add_library(mb_osu
  osu/bare.c osu/buffers.c osu/cases.c osu/fillers.c osu/flags.c osu/pingpong.c osu/rounds.c
  osu/rows.c osu/tags.c osu/window.c
  LIBRARIES mb_harness)
target_include_directories(mb_osu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

foreach(name collective_latency tagmatch_bw tagmatch_latency tagmatch_latency_mt tagmatch_mbw_mr)
  mb_add_benchmark(${name} ${name}.c LIBRARIES mb_osu)
endforeach()
foreach(name tagmatch_flood tagmatch_order tagmatch_rate_mt)
  mb_add_benchmark(${name} ${name}.c)
endforeach()

mb_add_library(mb_fingerprint
  fingerprint/findings.c fingerprint/queue.c fingerprint/survey.c fingerprint/verdict.c
  LIBRARIES mb_harness)
target_include_directories(mb_fingerprint PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
mb_add_benchmark(tagmatch_fingerprint tagmatch_fingerprint.c LIBRARIES mb_fingerprint)
