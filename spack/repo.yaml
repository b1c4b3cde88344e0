repo:
  namespace: matchbench
