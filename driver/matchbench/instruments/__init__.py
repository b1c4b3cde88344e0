"""What watches an MPI from inside a job, one module for each. See interface.py."""
