mb_add_benchmark(collective_latency collective_latency.c operations.c LIBRARIES mb_osu)
