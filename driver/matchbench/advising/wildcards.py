"""Which communicators could be given the hints that promise no wildcards."""

from matchbench.profiling.profile import Communicator, Profile


def sort_by_wildcards(profile: Profile) -> tuple[list[str], list[str]]:
    """The labels of those that used none, and of those that did.

    Under a probe, ranks can make one communicator from different lines and so label it differently.
    A label is no candidate if it may be another name for one that saw a wildcard.
    """

    def describe(row: Communicator) -> tuple[int, int]:
        return row.size, row.id if profile.was_probed else 0  # PMPI's ids can be local

    wild: set[str] = set()
    # For each description of a communicator with wildcards: the labels that all its ranks know.
    known_beside: dict[tuple[int, int], set[str]] = {}
    for process in profile.processes:
        known = {row.label for row in process.communicators}
        for row in process.communicators:
            if row.any_source or row.any_tag:
                wild.add(row.label)
                known_beside[describe(row)] = known_beside.get(describe(row), known) & known
    tame = []
    for label, members in profile.group_communicators().items():
        receives = any(row.receives or row.probes for row in members)
        has_alias = any(label not in known_beside.get(describe(row), {label}) for row in members)
        if receives and label not in wild and not has_alias:
            tame.append(label)
    return tame, sorted(wild)
