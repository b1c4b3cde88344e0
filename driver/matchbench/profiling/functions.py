"""Time, calls and bytes by MPI function and call site, with their spread over the ranks."""

from dataclasses import dataclass, field, replace

import numpy as np

from matchbench.profiling.activity import Activity, add_up
from matchbench.profiling.times import Array

MOST_SITES = 20  # of each function


@dataclass(frozen=True)
class Usage:
    name: str  # of the function
    share: float  # of all processes' runs together
    calls: int
    bytes: int
    least_share: float  # of one process's run
    most_share: float
    most_rank: int
    place: str = ""  # of a site
    sites: list["Usage"] = field(default_factory=list)  # of a function, the largest first


def _sum_up(activity: Activity, groups: Array) -> list[tuple[int, Usage]]:
    """For each group of sites: the position of one of them, and their sum. The largest first."""
    count, processes = int(groups.max(initial=-1)) + 1, len(activity.processes)
    seconds = add_up(groups, activity.site_seconds, count)
    calls, sizes = (add_up(groups, activity.sites[n] / 1, count) for n in ("calls", "bytes"))
    cells, positions = np.unique(groups * processes + activity.site_owners, return_inverse=True)
    runs = activity.run_seconds[cells % processes].clip(min=np.finfo(float).tiny)
    shares = add_up(positions, activity.site_seconds, len(cells)) / runs
    bounds = np.searchsorted(cells // processes, np.arange(count + 1))
    _, examples = np.unique(groups, return_index=True)
    usages = []
    for group in np.lexsort((-calls, -seconds)):
        own = slice(bounds[group], bounds[group + 1])
        usage = Usage(
            name=activity.name_function(examples[group]),
            share=float(seconds[group] / (activity.run_seconds.sum() or 1)),
            calls=int(calls[group]),
            bytes=int(sizes[group]),
            least_share=float(shares[own].min()) if len(shares[own]) == processes else 0,
            most_share=float(shares[own].max()),
            most_rank=activity.processes[cells[own][shares[own].argmax()] % processes].rank,
        )
        usages.append((int(examples[group]), usage))
    return usages


def list_functions(activity: Activity) -> list[Usage]:
    functions = {usage.name: usage for _, usage in _sum_up(activity, activity.site_functions)}
    by_function: dict[str, list[tuple[int, Usage]]] = {}
    for example, usage in _sum_up(activity, activity.site_groups):
        by_function.setdefault(usage.name, []).append((example, usage))
    listed = [site for sites in by_function.values() for site in sites[:MOST_SITES]]
    places = activity.find_places([example for example, _ in listed])
    for (_, usage), place in zip(listed, places, strict=True):
        functions[usage.name].sites.append(replace(usage, place=str(place)))
    return list(functions.values())
