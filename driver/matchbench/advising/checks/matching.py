"""Do searches of the queues take a notable part of the run?"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from matchbench.advising import sites
from matchbench.advising.assessment import Assessment, assess
from matchbench.advising.findings import SIMULATED, WORTHWHILE, CallSite, Finding, Outcome, Remedy
from matchbench.advising.remedies import find_worst_replayed_part, rank_remedies
from matchbench.advising.subject import Subject
from matchbench.profiling.accounts import PROBE, SAMPLED
from matchbench.profiling.activity import add_up
from matchbench.profiling.layout import find_constant

# A rank can leave these before the others have entered them.
ROOTED_COLLECTIVE = re.compile(r"MPI_I?(bcast|gatherv?|scatterv?|reduce|scan|exscan)(_c)?", re.I)
LEAST_LEAD = 0.05  # of the run


def _list_sampling_doubts(subject: Subject, assessment: Assessment) -> Iterator[str]:
    yield from subject.list_gaps_in_samples()
    if subject.code_map and subject.code_map.unexplained:
        yield (
            f"this MPI slows down in code that was not found ({subject.code_map.unexplained[0]}), "
            "so its searches may be hidden"
        )
    if subject.code_map and subject.code_map.hosts == 1 < subject.hosts:
        yield "the job used the network, and MPI's code could be mapped only within a host"
    spot = subject.accounts.hot_spot if subject.accounts else None
    if spot and spot.share + assessment.worst.share >= WORTHWHILE > assessment.worst.share:
        yield f"{spot.share:.0%} of a run went on unknown code at {spot.place}, which may search"
    highest = max(assessment.costs, key=lambda cost: cost.share + cost.error)
    if highest.share + highest.error >= WORTHWHILE:
        yield (
            f"matching took {highest.share:.1%} of the run, give or take {highest.error:.1%}, "
            f"which leaves open whether it reaches {WORTHWHILE:.0%}; a longer run has more samples"
        )


def _list_doubts(subject: Subject, assessment: Assessment | None) -> Iterator[str]:
    if subject.card:
        yield f"{subject.card} may have matched messages, and its searches cannot be seen"
    if assessment is None:
        yield from [subject.why_no_replays] if subject.simulates else subject.list_gaps_in_samples()
    elif assessment.source == SIMULATED:
        yield (
            f"only a replay says that matching took {assessment.worst.share:.1%} of the run, and "
            "it sees neither collectives nor cold caches"
        )
    elif assessment.source == SAMPLED:
        yield from _list_sampling_doubts(subject, assessment)


def _find_call_sites(subject: Subject, assessment: Assessment) -> list[CallSite]:
    simulation = subject.replays.as_it_ran if subject.replays else None
    if simulation and find_worst_replayed_part(assessment, simulation) >= sites.LEAST_REPLAYED:
        return sites.find_replayed_sites(subject, simulation)
    return sites.find_measured_sites(subject, assessment.worst.process)


def _find_runaway(subject: Subject, assessment: Assessment) -> tuple[str, Remedy] | None:
    """A rank that makes the calls of a collective long before the rank that searches in them."""
    activity, process = subject.activity, assessment.worst.process
    if activity is None or process.timing is None:
        return None
    in_unexpected, weights = sites.weigh_searches(subject, process)
    position = int(weights.argmax())
    function = activity.name_function(position)
    if in_unexpected < 1 / 2 or not weights.any() or not ROOTED_COLLECTIVE.fullmatch(function):
        return None
    same = activity.site_functions == activity.site_functions[position]
    calls, moments = (
        add_up(activity.site_owners[same], activity.sites[name][same] / 1, len(activity.processes))
        for name in ("calls", "moments")
    )
    seconds = moments * 2 ** find_constant("MB_MOMENT_SHIFT") / 1e9
    means = np.divide(seconds, calls, out=np.full_like(seconds, np.inf), where=calls > 0)
    lead = means[activity.site_owners[position]] - means.min()
    if lead < LEAST_LEAD * process.timing.seconds:
        return None
    sentence = (
        f"Rank {activity.processes[means.argmin()].rank} runs ahead in {function}: on average it "
        f"made each call {lead:.2g} s before rank {process.rank}, so its messages pile up there."
    )
    action = f"Call MPI_Barrier after every thousand or so calls of {function}"
    return sentence, Remedy("synchronise", action)


def _describe(subject: Subject, assessment: Assessment) -> str:
    worst = assessment.worst
    span = "its run" if worst.coverage > 0.995 else f"the first {worst.coverage:.0%} of its run"
    source = "measured by the probe" if assessment.source == PROBE else assessment.source
    text = f"Rank {worst.process.rank} spent {worst.share:.1%} of {span} in matching ({source})."
    if subject.profile.was_probed:
        depth = worst.process.entries / max(worst.process.searches, 1)
        return f"{text} It examined {depth:,.1f} entries in each search."
    most = max((row.most_open_receives or 0 for row in worst.process.communicators), default=0)
    is_notable = most >= sites.LEAST_OPEN_RECEIVES
    return f"{text} It had up to {most:,} receives open at once." if is_notable else text


def _make_finding(subject: Subject, assessment: Assessment) -> Finding:
    ranking, call_sites = rank_remedies(subject, assessment), _find_call_sites(subject, assessment)
    text, remedies = _describe(subject, assessment), ranking.remedies
    if runaway := _find_runaway(subject, assessment):
        sentence, remedy = runaway
        gain = round(assessment.worst.avoidable_share, 2)
        text = f"{text} {sentence}"
        remedies = [replace(remedy, gain=gain, source="at most, estimated"), *remedies]
    return Finding(
        kind="matching",
        text=text,
        share=assessment.worst.share,
        places=list(dict.fromkeys(site.place.partition(" in ")[0] for site in call_sites)),
        remedies=remedies,
        details=[
            f"{site.place} {sites.ROLES[site.role]}: {site.share:.0%} of that time ({site.source})."
            for site in call_sites
        ],
        ruled_out=ranking.ruled_out,
        untried=ranking.untried,
        call_sites=call_sites,
    )


def check(subject: Subject) -> Outcome:
    assessment = assess(subject)
    if assessment:
        worst = assessment.worst
        if subject.is_surely_costly(worst.avoidable_share * worst.coverage, worst.deviation):
            return Outcome([_make_finding(subject, assessment)])
    return Outcome(doubt=next(_list_doubts(subject, assessment), ""))
