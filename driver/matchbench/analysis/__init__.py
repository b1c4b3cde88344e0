"""From points to verdicts. The launch is the unit of every statistic."""
