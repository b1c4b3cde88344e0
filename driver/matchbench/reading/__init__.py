"""From result files, ours or OSU's, to launches and points."""
