mb_add_benchmark(halo_lowcost halo_lowcost.c LIBRARIES mb_halo)
