mb_add_benchmark(partitioned conformance.c conformance_cases.c main.c modes.c pipeline.c
  rounds.c timing.c
  LIBRARIES mb_partitioned_calls)
