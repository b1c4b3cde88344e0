mb_add_benchmark(mpi_startup mpi_startup.c)
