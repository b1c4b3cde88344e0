"""Divides each process's run among the program, matching, locks and the rest of MPI.

The time of each function is known from its calls. Its samples say how that time divides.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matchbench.profiling.activity import Activity, add_up
from matchbench.profiling.code_map import LINE_BITS, OFFSET_BITS, CodeMap, Role, make_address
from matchbench.profiling.layout import find_constant
from matchbench.profiling.times import Array

OUTSIDE, MATCHING, LOCKS = "outside_mpi", "matching", "locks"
WAITING, MOVING, OTHER = "waiting", "moving", "other_mpi"
UNSEEN = "unseen"  # a part of OTHER in which the sampler could not see
TIMED, PROBE, SAMPLED = "timed", "probe", "sampled"
TOGETHER, MAY_WAIT, LONG_WAIT = (
    find_constant(f"MB_SAMPLE_{name}") for name in ("TOGETHER", "MAY_WAIT", "LONG_WAIT")
)
# With no sample at all, there may still have been this many samples' worth, at 95% confidence.
SAMPLES_THAT_MAY_BE_MISSED = 3
LOOP_BITS = 8  # a search loop spans less than 256 bytes


@dataclass(frozen=True)
class Part:
    """For each process, as shares of its run."""

    shares: Array
    deviations: Array  # the standard error that sampling leaves
    source: str


@dataclass(frozen=True)
class HotSpot:
    """Code of MPI's that no experiment kept busy, and that may be another search loop."""

    share: float
    process: int
    place: str


@dataclass(frozen=True)
class Accounts:
    parts: dict[str, Part]  # those that are known; they add up to 1
    smallest_seen: Array  # a share below which there may be no sample
    unseen: Array
    sample_roles: Array
    hot_spot: HotSpot | None

    def find_errors(self, name: str) -> Array:
        """Of a 95% interval."""
        part = self.parts[name]
        errors: Array = 2 * part.deviations + self.smallest_seen * (part.source == SAMPLED)
        return errors


def _divide(numerators: Array, denominators: Array) -> Array:
    return np.divide(
        numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0
    )


def sort_samples(activity: Activity, roles: Array) -> dict[str, Array]:
    """Whether each sample belongs to a part. A lock delays nothing in a call that waits anyway."""
    flags = activity.samples["flags"]
    is_together, is_long = flags & TOGETHER > 0, flags & LONG_WAIT > 0
    is_lock = (roles == Role.LOCK) | (roles == Role.CONTENDED) & is_together
    is_only_waiting = is_long | (flags & MAY_WAIT > 0) & ~is_together
    return {
        MATCHING: roles >= Role.POSTED_SEARCH,
        LOCKS: is_lock & ~is_only_waiting,
        WAITING: (roles == Role.WAITING) | is_lock & is_only_waiting,
        MOVING: roles == Role.MOVING,
    }


def _count_sleep(activity: Activity) -> dict[str, Array]:
    """Ticks for each site."""
    names = {LOCKS: "asleep_ticks", WAITING: "long_asleep_ticks", UNSEEN: "unseen_ticks"}
    return {part: activity.sites[name] / 1 for part, name in names.items()}


def _estimate(activity: Activity, roles: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    """The seconds of each part in each process, added over its threads, and their variance."""
    processes, functions = len(activity.processes), len(activity.function_names)
    keys = activity.site_owners * functions + activity.site_functions
    cells, site_cells = np.unique(keys, return_inverse=True)
    owners, counts = cells // max(functions, 1), activity.samples["count"] / 1
    has_site = activity.sample_sites >= 0
    sample_cells = site_cells[activity.sample_sites[has_site]]
    seconds, ticks, untimed = (
        add_up(site_cells, values, len(cells))
        for values in (activity.thread_seconds, activity.ticks, activity.untimed_ticks)
    )
    sleep = {part: add_up(site_cells, n, len(cells)) for part, n in _count_sleep(activity).items()}
    observed = add_up(sample_cells, counts[has_site], len(cells)) + sum(sleep.values())
    trials = np.maximum(ticks, observed)
    tick = activity.tick_seconds[owners]
    elsewhere = 1 - _divide(untimed * tick, (activity.run_seconds * activity.threads)[owners])
    variance_of_seconds = untimed * elsewhere.clip(min=0) * tick**2
    estimates, variances = {}, {}
    for part, belongs in (sort_samples(activity, roles) | {UNSEEN: roles < 0}).items():
        own = add_up(sample_cells, (counts * belongs)[has_site], len(cells)) + sleep.get(part, 0)
        fraction = _divide(own, trials)
        variance = seconds**2 * _divide(fraction * (1 - fraction), trials)
        variance += fraction**2 * variance_of_seconds
        loose = add_up(activity.sample_owners, counts * belongs * ~has_site, processes)
        estimates[part] = add_up(owners, seconds * fraction, processes)
        estimates[part] += loose * activity.tick_seconds
        variances[part] = add_up(owners, variance, processes) + loose * activity.tick_seconds**2
    return estimates, variances


def _find_hot_spot(
    activity: Activity, code_map: CodeMap, roles: Array, job_builds: set[int]
) -> HotSpot | None:
    """It looks in the files that have a known loop, and in those that the survey did not load."""
    with_loops = {address >> OFFSET_BITS for address in code_map.searches}
    suspects = [
        build
        for build in job_builds
        if build >> OFFSET_BITS in with_loops or build not in code_map.builds or not with_loops
    ]
    chosen = np.isin(activity.samples["file"], np.array(suspects, dtype=np.uint64))
    lines = make_address(activity.samples["file"], activity.samples["offset"]) >> LINE_BITS
    chosen &= ~np.isin(lines, np.array(list(code_map.familiar), dtype=np.uint64))
    chosen &= roles < Role.POSTED_SEARCH
    if not chosen.any():
        return None
    samples, owners = activity.samples[chosen], activity.sample_owners[chosen]
    _, stretches = np.unique(
        samples["file"] + (samples["offset"] >> LOOP_BITS), return_inverse=True
    )
    keys = stretches * len(activity.processes) + owners
    _, examples, groups = np.unique(keys, return_index=True, return_inverse=True)
    counts = add_up(groups, samples["count"] / 1, len(examples))
    owners = owners[examples]
    sure = (counts - SAMPLES_THAT_MAY_BE_MISSED).clip(min=0)
    shares = _divide(sure * activity.tick_seconds[owners], activity.run_seconds[owners])
    hottest = samples[examples[shares.argmax()]]
    name = Path(activity.file_names.get(int(hottest["file"]), "unknown")).name
    return HotSpot(shares.max(), owners[shares.argmax()], f"{name}+{hottest['offset']:#x}")


def _find_matching_seconds(activity: Activity, code_map: CodeMap, sampled: Array) -> Array:
    """A search that ends at once would run some of the loop's instructions too."""
    receives = [sum(row.receives for row in each.communicators) for each in activity.processes]
    seconds: Array = (sampled - np.array(receives) * code_map.shallow_ns / 1e9).clip(min=0)
    return seconds


def draw_up(
    activity: Activity, code_map: CodeMap | None, is_probed: bool, job_builds: set[int]
) -> Accounts:
    samples, run, inside = activity.samples, activity.run_seconds, activity.mpi_seconds
    roles = np.full(len(samples), Role.UNKNOWN)
    if code_map:
        roles = code_map.find_roles(np.asarray(make_address(samples["file"], samples["offset"])))
    seconds, variances = _estimate(activity, roles)
    parts, matching = {}, np.zeros_like(run)
    if is_probed:
        matching = np.array([process.search_seconds for process in activity.processes])
        variances[MATCHING] = np.zeros_like(run)
    elif code_map:
        matching = _find_matching_seconds(activity, code_map, seconds[MATCHING])
    # Searches follow one another under a lock, so their time is not shared among the threads.
    matching = np.minimum(matching, inside)
    if is_probed or code_map:
        deviations = _divide(np.sqrt(variances[MATCHING]), run)
        parts[MATCHING] = Part(_divide(matching, run), deviations, PROBE if is_probed else SAMPLED)
    known = [LOCKS, WAITING, MOVING] if code_map else []
    named = sum((seconds[name] for name in known), np.zeros_like(run))
    rest = np.maximum(activity.add_by_process(activity.thread_seconds) - matching, named)
    scale = _divide(_divide(inside - matching, rest), run)
    for name in known:
        parts[name] = Part(seconds[name] * scale, np.sqrt(variances[name]) * scale, SAMPLED)
    untimed = activity.add_by_process(activity.untimed_ticks)
    outside = 1 - _divide(inside, run)
    deviations = _divide(np.sqrt(untimed * outside) * activity.tick_seconds, run)
    other_deviations = np.sqrt(deviations**2 + sum(part.deviations**2 for part in parts.values()))
    parts[OTHER] = Part((rest - named) * scale, other_deviations, SAMPLED if code_map else TIMED)
    smallest = np.minimum(SAMPLES_THAT_MAY_BE_MISSED * activity.tick_seconds, inside)
    return Accounts(
        {OUTSIDE: Part(outside, deviations, TIMED)} | parts,
        _divide(smallest, run),
        _divide(seconds[UNSEEN], run),
        roles,
        _find_hot_spot(activity, code_map, roles, job_builds) if code_map else None,
    )
