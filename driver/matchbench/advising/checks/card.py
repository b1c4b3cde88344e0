"""Did the job's output say that a card ran out of room for matching?"""

from matchbench.advising.findings import Finding, Outcome, Remedy
from matchbench.advising.queues import REMEDIES
from matchbench.advising.subject import Subject
from matchbench.profiling.backlog import UNEXPECTED
from matchbench.profiling.cards import read_cards


def check(subject: Subject) -> Outcome:
    findings = []
    for card in read_cards().values():
        if said := [each for each in card.messages if each.lower() in subject.output.lower()]:
            text = (
                f"The {card.title} card ran out of room for matching. The job's output says: "
                f'"{said[0]}".'
            )
            actions = dict.fromkeys(card.messages[message] or card.remedy for message in said)
            remedies = [Remedy("setting", action) for action in actions]
            remedies += REMEDIES[UNEXPECTED]
            findings.append(Finding("backlog", text, 1, [], remedies))
    return Outcome(findings)
