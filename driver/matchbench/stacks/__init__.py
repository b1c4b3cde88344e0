"""MPI installations: what each is, how to build for it, and how to start its ranks."""
