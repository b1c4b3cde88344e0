mb_add_benchmark(halo_realworld halo_realworld.c LIBRARIES mb_halo)
