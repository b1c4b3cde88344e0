"""From a study's regressions to the settings that mend them."""

FOLDER = "explanation"  # in the study's own
USUAL_BUDGET = "30m"
ANSWER = "answer.txt"  # in that folder: what the latest search found, for the gate's page
