"""Each module here has a `check`, from a Subject to an Outcome. They know nothing of each other."""
