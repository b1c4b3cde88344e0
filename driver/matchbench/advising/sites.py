"""The lines of the program that build its deep queues."""

import numpy as np

from matchbench.advising.findings import MEASURED, SIMULATED, CallSite
from matchbench.advising.subject import Subject
from matchbench.profiling.activity import Activity, add_up
from matchbench.profiling.code_map import Role
from matchbench.profiling.profile import Process, add_searches
from matchbench.profiling.simulation import Simulation
from matchbench.profiling.times import Array

LEAST_SHARE = 0.05
MOST_OF_A_ROLE = 3
LEAST_OPEN_RECEIVES = 8
POSTS, SENDS, SEARCHES = "posts", "sends", "searches"
ROLES = {
    POSTS: "posts the receives that each arriving message is compared with",
    SENDS: "sends the unexpected messages that each receive is compared with",
    SEARCHES: "searches the unexpected messages",
}
# A replay that finds less than this share of the time in matching has missed its cause.
LEAST_REPLAYED = 0.1


def find_replayed_sites(subject: Subject, simulation: Simulation) -> list[CallSite]:
    total = sum(rank.time_ns for rank in simulation.ranks)
    by_blame = sorted(simulation.sites.items(), key=lambda item: item[1], reverse=True)
    sites = []
    for role in ROLES:
        blamed = [(address, ns / total) for (own, address), ns in by_blame if own == role]
        for address, share in blamed[:MOST_OF_A_ROLE]:
            (place,) = subject.traced_places.find([address])
            sites.append(CallSite(role, address, str(place), min(share, 1), SIMULATED))
    return [site for site in sites if site.share >= LEAST_SHARE]


def add_samples_by_site(activity: Activity, chosen: Array) -> Array:
    chosen = chosen & (activity.sample_sites >= 0)
    counts = activity.samples["count"][chosen] / 1
    return add_up(activity.sample_sites[chosen], counts, len(activity.sites))


def list_heaviest(activity: Activity, weights: Array) -> list[tuple[int, float]]:
    """Of the places with most of those weights: one site's position, and the place's share."""
    by_group = add_up(activity.site_groups, weights, 1)
    return [
        (int(np.argmax((activity.site_groups == group) * weights)), by_group[group] / weights.sum())
        for group in np.argsort(-by_group)[:MOST_OF_A_ROLE]
        if by_group[group] > LEAST_SHARE * weights.sum()
    ]


def weigh_searches(subject: Subject, process: Process) -> tuple[float, Array]:
    """The unexpected queue's share of that process's searching, and each site's part in it."""
    activity, accounts = subject.activity, subject.accounts
    assert activity is not None and accounts is not None
    position = next(at for at, each in enumerate(activity.processes) if each is process)
    roles = np.where(activity.sample_owners == position, accounts.sample_roles, -1)
    if subject.profile.was_probed:  # whose loops are unknown code
        unexpected = add_searches(process.communicators, ["unexpected_hit", "unexpected_miss"])
        weights = add_samples_by_site(activity, roles == Role.UNKNOWN)
        return unexpected.items / max(process.entries, 1), weights
    weights = add_samples_by_site(activity, roles == Role.UNEXPECTED_SEARCH)
    every = add_samples_by_site(activity, roles >= Role.POSTED_SEARCH)
    return weights.sum() / max(every.sum(), 1), weights


def find_measured_sites(subject: Subject, process: Process) -> list[CallSite]:
    activity = subject.activity
    if activity is None or process.timing is None:
        return []
    in_unexpected, searching = weigh_searches(subject, process)
    is_own = np.array([each is process for each in activity.processes])[activity.site_owners]
    posting = activity.sites["most_open_receives"] * is_own / 1
    posting *= posting.sum() >= LEAST_OPEN_RECEIVES
    sites = []
    for role, weights, whole in (
        (POSTS, posting, 1 - in_unexpected),
        (SEARCHES, searching, in_unexpected),
    ):
        for position, share in list_heaviest(activity, weights):
            (place,) = activity.find_places([position])
            sites.append(CallSite(role, place.address, str(place), float(share * whole), MEASURED))
    return [site for site in sites if site.share >= LEAST_SHARE]
