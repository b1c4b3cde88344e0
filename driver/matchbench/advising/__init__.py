"""Says whether another engine would help a profiled run, and learns to."""
