mb_add_library(mb_fingerprint findings.c queue.c survey.c verdict.c LIBRARIES mb_harness)
target_include_directories(mb_fingerprint PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
mb_add_benchmark(tagmatch_fingerprint tagmatch_fingerprint.c LIBRARIES mb_fingerprint mb_sampling)
