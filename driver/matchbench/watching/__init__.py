"""One system over many runs: their digests, the changes in their figures, and the verdict."""
