"""A launch that began a test and stopped has failed at the points that it did not reach.

No log says which those were, so they are taken from a launch that began alike and went further.
"""

from collections import defaultdict
from collections.abc import Sequence

from matchbench.reading.launches import Case, Launch

Keys = tuple[str, ...]


def _list_keys(launch: Launch) -> Keys:
    return tuple(launch.descriptor.make_key(launch.benchmark, c.params) for c in launch.cases)


def _began_alike(launch: Launch, other: Launch) -> bool:
    """For a launch with no cases, of whose settings the later ones may be missing too."""
    return bool(other.cases) and launch.settings.items() <= other.cases[0].params.items()


def _mark_one(launch: Launch, keys: Keys, others: dict[Keys, Launch], whole: set[Keys]) -> None:
    further = [
        other
        for theirs, other in others.items()
        if len(theirs) > len(keys)
        and (theirs[: len(keys)] == keys if keys else _began_alike(launch, other))
    ]
    if further:
        why = launch.stop or "its table ends sooner than another launch's"
        reason = f"{launch.origin} stopped before this point: {why}"
        unreached = max(further, key=lambda other: len(other.cases)).cases[len(keys) :]
        launch.cases += [Case(params=c.params, status="failed", reason=reason) for c in unreached]
        launch.stop, launch.is_whole = "", True
    elif launch.stop and keys in whole:
        launch.shutdown_trouble = launch.shutdown_trouble or launch.stop
        launch.stop, launch.is_whole = "", True


def mark_unreached(launches: Sequence[Launch], only_proven: bool = False) -> None:
    """Adds failed cases. A stop that is still unexplained afterwards stays in `Launch.stop`.

    A shorter table may also come from a shorter range of sizes. With `only_proven`, which suits
    launches from different folders, it takes a sign of the stop.
    """
    doubted = {launch.benchmark for launch in launches if launch.stop or not launch.is_whole}
    by_benchmark: dict[str, list[tuple[Launch, Keys]]] = defaultdict(list)
    for launch in (launch for launch in launches if launch.benchmark in doubted):
        if not launch.cases:
            launch.stop = launch.stop or "it began, and gave no result"
        by_benchmark[launch.benchmark].append((launch, _list_keys(launch)))
    for group in by_benchmark.values():
        others = {keys: launch for launch, keys in group}
        whole = {keys for launch, keys in group if keys and not launch.stop}
        for launch, keys in group:
            if launch.is_whole and launch.cases:
                launch.shutdown_trouble, launch.stop = launch.shutdown_trouble or launch.stop, ""
            elif launch.stop or not only_proven:
                _mark_one(launch, keys, others, whole)
