"""Do ranks wait because one has more to compute than the others?"""

from matchbench.advising import sites
from matchbench.advising.findings import ESTIMATED, Finding, Outcome, Remedy
from matchbench.advising.subject import Subject
from matchbench.profiling.accounts import OUTSIDE, WAITING, sort_samples

LEAST_SHARE = 0.1  # of the run


def check(subject: Subject) -> Outcome:
    activity, accounts = subject.activity, subject.accounts
    if activity is None or accounts is None or WAITING not in accounts.parts:
        return Outcome()
    outside, waiting = accounts.parts[OUTSIDE].shares, accounts.parts[WAITING].shares
    busiest = int(outside.argmax())
    lost = float(min(outside[busiest] - outside.mean(), waiting.mean()))
    if lost - accounts.find_errors(WAITING).mean() < LEAST_SHARE:
        return Outcome()
    is_waiting = sort_samples(activity, accounts.sample_roles)[WAITING]
    weights = sites.add_samples_by_site(activity, is_waiting) + activity.sites["long_asleep_ticks"]
    heaviest = sites.list_heaviest(activity, weights)
    places = activity.find_places([site for site, _ in heaviest])
    text = (
        f"Rank {activity.processes[busiest].rank} spent {outside[busiest]:.0%} of its run outside "
        f"MPI, and the average rank {outside.mean():.0%} (timed). The average rank waited for "
        f"{waiting.mean():.0%} (sampled)."
    )
    details = [
        f"{activity.name_function(site)} at {place}: {part:.0%} of the waiting (measured)."
        for (site, part), place in zip(heaviest, places, strict=True)
    ]
    remedy = Remedy("balance", "Share the work evenly", round(lost, 2), f"at most, {ESTIMATED}")
    lines = [place.line for place in places]
    finding = Finding("imbalance", text, lost, lines, [remedy], details, decides=False)
    return Outcome([finding])
