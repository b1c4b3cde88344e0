"""The points that suit the site."""

from collections.abc import Sequence

from matchbench.errors import UnsupportedError
from matchbench.running.points import PlannedPoint
from matchbench.stacks.site import Site


def _describe_shortage(point: PlannedPoint, site: Site) -> str:
    """Nothing, unless the point may be left out and has too few CPUs there."""
    if point.ranks == 0:
        return ""
    layout, where = point.lay_out(site), " within a host" if point.within_host else ""
    if layout.is_oversubscribed and (point.optional or point.within_host):
        return f"{point.benchmark} on {point.ranks} ranks{where}"
    if point.optional and layout.is_crowded_by(point.threads):
        return f"{point.benchmark} with {point.threads} threads{where}"
    return ""


def fit_to_site(
    points: Sequence[PlannedPoint], places: list[int], site: Site
) -> tuple[list[int], list[str]]:
    """Those of the places that are worth running there, and what is left out."""
    kept, shortages = [], []
    for place in places:
        point = points[place]
        if point.within_host and site.count_hosts() == 1:
            continue  # its twin runs within that host already
        if shortage := _describe_shortage(point, site):
            shortages.append(shortage)
            continue
        kept.append(place)
    if not kept:
        raise UnsupportedError("each of those points needs more hosts or CPUs than there are")
    names = ", ".join(dict.fromkeys(shortages))
    return kept, [f"what needs more CPUs ({names})"] if names else []
