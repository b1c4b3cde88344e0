"""From a study's regressions to the settings that mend them."""

FOLDER = "explanation"  # in the study's own
USUAL_BUDGET = "30m"
