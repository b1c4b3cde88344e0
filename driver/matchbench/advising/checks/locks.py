"""Do threads lose a notable part of the run to MPI's locks, and what helps on this MPI?"""

from collections.abc import Iterator
from dataclasses import replace

from matchbench.advising import sites
from matchbench.advising.findings import ESTIMATED, WORTHWHILE, Finding, Outcome, Remedy
from matchbench.advising.subject import Subject
from matchbench.errors import UnsupportedError
from matchbench.profiling.accounts import LOCKS, sort_samples
from matchbench.profiling.profile import Timing
from matchbench.profiling.thread_rates import list_thread_remedies

# Launches of one benchmark differ by less. A remedy must reach it in every round.
LEAST_SPEED_UP = 1.3


def _describe_sharing(timing: Timing) -> Iterator[str]:
    for use in sorted(timing.sharing, key=lambda use: -use.shared_samples)[: sites.MOST_OF_A_ROLE]:
        if use.shared_samples:
            yield (
                f"{use.threads} threads use {use.label}. In {use.shared_samples / use.samples:.0%} "
                f"of {use.samples:,} samples of one inside MPI, another was inside too."
            )


def _add_remedies(subject: Subject, finding: Finding, timing: Timing) -> Finding:
    try:
        rates = subject.measure_thread_rates(timing.threads)
    except UnsupportedError as error:
        actions = (remedy.action for remedy in list_thread_remedies())
        return replace(
            finding, untried=[f"{each}. Not measured, because {error}." for each in actions]
        )
    shares_a_communicator = any(use.shared_samples for use in timing.sharing)
    remedies, ruled_out, untried = [], [], []
    for remedy in list_thread_remedies():
        if remedy.name in rates.failures:
            untried.append(f"{remedy.action}. Not measured, because {rates.failures[remedy.name]}.")
        elif remedy.name in rates.speed_ups and (shares_a_communicator or not remedy.ends_sharing):
            speed_up, rounds = rates.find_speed_up(remedy), rates.speed_ups[remedy.name]
            spread = f"{min(rounds):.1f} to {max(rounds):.1f} times the message rate"
            if min(rounds) >= LEAST_SPEED_UP:
                gain = round(finding.share * (1 - 1 / speed_up), 2)
                remedies.append(Remedy(remedy.name, remedy.action, gain, ESTIMATED, {}, speed_up))
            elif max(rounds) < LEAST_SPEED_UP:
                ruled_out.append(f"{remedy.name} ({spread})")
            else:
                untried.append(f"{remedy.action}. Its rounds disagree, with {spread}.")
    method = (
        f"Remedies were measured on this MPI by {rates.program}. Its baseline had "
        f"{'one rank' if rates.ranks == 1 else 'two ranks'} of {rates.threads} threads on one "
        "communicator."
    )
    remedies.sort(key=lambda remedy: -(remedy.speed_up or 0))
    details = [*finding.details, method]
    return replace(
        finding, remedies=remedies, ruled_out=ruled_out, untried=untried, details=details
    )


def _make_finding(subject: Subject, position: int, share: float) -> Finding:
    activity, accounts = subject.activity, subject.accounts
    assert activity is not None and accounts is not None
    process = activity.processes[position]
    assert process.timing is not None
    is_lock = sort_samples(activity, accounts.sample_roles)[LOCKS]
    weights = sites.add_samples_by_site(activity, is_lock) + activity.sites["asleep_ticks"]
    heaviest = sites.list_heaviest(activity, weights * (activity.site_owners == position))
    places = activity.find_places([site for site, _ in heaviest])
    threads = process.timing.threads
    text = (
        f"Rank {process.rank} spent {share:.1%} of its run on MPI's locks (sampled). It asked for "
        f"MPI_THREAD_{process.timing.level_asked.upper()}, and "
        f"{'one thread calls' if threads == 1 else f'{threads} threads call'} MPI."
    )
    details = [
        f"{activity.name_function(site)} at {place}: {part:.0%} of that time (measured)."
        for (site, part), place in zip(heaviest, places, strict=True)
    ]
    details += _describe_sharing(process.timing)
    finding = Finding("locks", text, share, [place.line for place in places], [], details)
    return _add_remedies(subject, finding, process.timing)


def check(subject: Subject) -> Outcome:
    timings = [process.timing for process in subject.profile.processes]
    if all(timing and not timing.allows_threads for timing in timings):
        return Outcome()  # no thread can have held up another
    activity, accounts = subject.activity, subject.accounts
    gap = next(subject.list_gaps_in_samples(), "")
    if activity is None or accounts is None or LOCKS not in accounts.parts:
        return Outcome(doubt=f"the time on locks is unknown, because {gap}")
    part, errors = accounts.parts[LOCKS], accounts.find_errors(LOCKS)
    worst, highest = int(part.shares.argmax()), int((part.shares + errors).argmax())
    if subject.is_surely_costly(part.shares[worst], part.deviations[worst]):
        return Outcome([_make_finding(subject, worst, float(part.shares[worst]))])
    if part.shares[highest] + errors[highest] >= WORTHWHILE:
        gap = gap or (
            f"locks took {part.shares[highest]:.1%} of the run, give or take "
            f"{errors[highest]:.1%}, which leaves open whether they reach {WORTHWHILE:.0%}; a "
            "longer run has more samples"
        )
    return Outcome(doubt=gap)
