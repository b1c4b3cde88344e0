"""The most receives and messages that waited on each rank and host, and the lines behind them."""

from dataclasses import dataclass, field, replace

import numpy as np

from matchbench.profiling import timelines
from matchbench.profiling.activity import Activity, add_up
from matchbench.profiling.channels import (
    Channels,
    bound_collectives,
    count_unplaced_sends,
    list_channels,
)
from matchbench.profiling.marks import list_rises
from matchbench.profiling.profile import Process, Profile
from matchbench.profiling.timelines import Timelines
from matchbench.profiling.times import Array

POSTED, UNEXPECTED = QUEUES = ("posted", "unexpected")
MEASURED, ESTIMATED = "measured", "estimated"
MOST_TRACED_RANKS = 256
FOOT_OF_A_PEAK = 0.1


@dataclass(frozen=True)
class Peaks:
    """Of one queue, for each process. What is not known is NaN."""

    entries: Array
    bounds: Array
    bytes: Array
    source: str  # of the entries

    @property
    def worst(self) -> int:
        return int(np.nan_to_num(self.entries, nan=-1).argmax())


@dataclass(frozen=True)
class HostPeaks:
    """Each is a sum over the host's ranks at one moment."""

    host: str
    posted: int
    unexpected: int
    unexpected_bytes: int
    between_hosts: int  # of both queues together: the entries that a card would hold


@dataclass(frozen=True)
class Blame:
    """How much of one peak each site of the activity built up, and took down."""

    rises: Array
    falls: Array
    ahead_in_collectives: dict[int, int]  # the entries of each process that ran ahead


@dataclass(frozen=True)
class Backlog:
    processes: list[Process]
    queues: dict[str, Peaks]
    hosts: list[HostPeaks] = field(default_factory=list)  # the fullest first
    timelines: Timelines | None = None

    def follow(self, process: int, queue: str) -> tuple[Array, Array]:
        """Its events' positions in the timelines, and its level after each."""
        if self.timelines is None:
            return np.zeros(0, dtype=int), np.zeros(0)
        events = np.flatnonzero(self.timelines.receivers == process)
        return events, getattr(self.timelines, queue)[events]

    def blame(self, activity: Activity, process: int, queue: str) -> Blame | None:
        events, levels = self.follow(process, queue)
        if self.timelines is None or not levels.any():
            return None
        peak = int(levels.argmax())
        feet = np.flatnonzero(levels <= FOOT_OF_A_PEAK * levels[peak])
        start, end = (
            feet[feet < peak].max(initial=-1) + 1,
            feet[feet > peak].min(initial=len(levels)),
        )
        changes, sites = np.diff(levels, prepend=0), self.timelines.sites[events]

        def add(span: slice, weights: Array) -> Array:
            is_placed = sites[span] >= 0
            known = weights[span][is_placed].clip(min=0)
            return add_up(sites[span][is_placed], known, len(activity.sites))

        rising = slice(start, peak + 1)
        is_ahead = self.timelines.is_collective[events[: peak + 1]]
        senders = self.timelines.senders[events[: peak + 1]][is_ahead]
        leads = add_up(senders, changes[: peak + 1][is_ahead], 0)
        ahead = {
            at: int(lead) for at, lead in enumerate(leads) if lead > FOOT_OF_A_PEAK * levels[peak]
        }
        return Blame(add(rising, changes), add(slice(peak + 1, end + 1), -changes), ahead)


def _choose_processes(activity: Activity, bounds: Array) -> Array:
    """Whole hosts, from the one with the highest bound on."""
    highest = np.zeros(activity.hosts.max() + 1)
    np.maximum.at(highest, activity.hosts, bounds)
    order = np.lexsort((-bounds, activity.hosts, -highest[activity.hosts]))
    is_chosen = np.zeros(len(order), dtype=bool)
    is_chosen[order[:MOST_TRACED_RANKS]] = True
    return is_chosen


def _find_highest(groups: Array, levels: Array, count: int) -> Array:
    highest = np.zeros(count)
    np.maximum.at(highest, groups, levels)
    return highest


def _add_up_hosts(activity: Activity, traced: Timelines, is_chosen: Array) -> list[HostPeaks]:
    hosts, count = activity.hosts[traced.receivers], activity.hosts.max() + 1
    order = np.lexsort((traced.seconds, hosts))

    def find_peaks(levels: Array) -> Array:
        sums = timelines.accumulate(list_rises(levels, traced.receivers)[order], hosts[order])
        return _find_highest(hosts[order], sums, count).round().astype(int)

    columns = (traced.posted, traced.unexpected, traced.unexpected_bytes, traced.between_hosts)
    rows = np.column_stack(list(map(find_peaks, columns))).tolist()
    names = sorted({process.host for process in activity.processes})
    whole = set(range(count)) - set(activity.hosts[~is_chosen].tolist())
    found = [HostPeaks(names[host], *rows[host]) for host in sorted(whole)]
    return sorted(found, key=lambda each: (-each.between_hosts, -each.posted - each.unexpected))


def _bound_unreceived(activity: Activity, channels: Channels) -> Array:
    bounds = channels.bounds * ~channels.is_collective
    return add_up(channels.receivers, bounds, len(activity.processes))


def _estimate(activity: Activity) -> Backlog:
    count, channels = len(activity.processes), list_channels(activity)
    owners, threads = activity.times.read("thread")
    most_open = add_up(owners, threads["most_open_receives"] / 1, count)
    room = add_up(owners, threads["bytes_of_most"] / 1, count) / most_open.clip(min=1)
    in_a_collective, run_ahead = bound_collectives(activity)
    unreceived = _bound_unreceived(activity, channels)
    is_chosen = _choose_processes(activity, most_open + unreceived + run_ahead)
    posted, unexpected, sizes = (np.where(is_chosen, 0.0, np.nan) for _ in range(3))
    traced, hosts = None, []
    if is_chosen[channels.receivers].any():
        traced = timelines.trace(activity, channels, is_chosen, most_open)
        posted += _find_highest(traced.receivers, traced.posted, count)
        unexpected += _find_highest(traced.receivers, traced.unexpected, count)
        is_peak = traced.unexpected == unexpected[traced.receivers]
        sizes += _find_highest(traced.receivers, traced.unexpected_bytes * is_peak, count)
        by_time = _find_highest(traced.receivers, traced.unreceived_bound, count)
        unreceived = np.where(is_chosen, by_time, unreceived)
        hosts = _add_up_hosts(activity, traced, is_chosen)
    unreceived += run_ahead + count_unplaced_sends(activity)
    if activity.has_lost_records.any():
        unreceived[:] = np.nan
    queues = {
        POSTED: Peaks(posted, most_open + in_a_collective, posted * room, ESTIMATED),
        UNEXPECTED: Peaks(unexpected, unreceived + in_a_collective, sizes, ESTIMATED),
    }
    return Backlog(activity.processes, queues, hosts, traced)


def _measure(processes: list[Process], queue: str, estimate: Peaks | None) -> Peaks:
    """A probe has the peak of each communicator, and those may not have come at one moment."""
    rows = [[getattr(row, f"longest_{queue}") or 0 for row in p.communicators] for p in processes]
    entries = np.array([max(own, default=0) for own in rows], dtype=float)
    bounds = np.array(list(map(sum, rows)), dtype=float)
    if estimate is None:
        return Peaks(entries, bounds, np.full(len(rows), np.nan), MEASURED)
    each = estimate.bytes / np.where(estimate.entries > 0, estimate.entries, np.nan)
    return Peaks(entries, bounds, np.where(entries > 0, entries * each, 0), MEASURED)


def find_backlog(profile: Profile, activity: Activity | None) -> Backlog | None:
    estimate = _estimate(activity) if activity else None
    if not profile.was_probed:
        return estimate
    processes = estimate.processes if estimate else profile.processes
    queues = {q: _measure(processes, q, estimate.queues[q] if estimate else None) for q in QUEUES}
    return replace(estimate, queues=queues) if estimate else Backlog(processes, queues)
