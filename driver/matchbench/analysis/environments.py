"""The conditions under which launches ran, and what differs between two sets of them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from matchbench.analysis.settings import UNSET, Difference, list_setting_differences
from matchbench.reading.launches import Launch
from matchbench.reading.settings import name_variable
from matchbench.reading.subfolders import SUBFOLDER

FIRST_KEYS = ["mpi_library", "ucx_version", "pml"]
# The first two differ in every launch. The rest only put numbers to the CPU sets.
NOISY_ENVIRONMENT = {"probe_clock_floor_ns", "host_load", "cores", "host_cpus", "host_cores"}
OF_THE_SYSTEM = ("kernel", "os", "network_cards")  # which a record has all of, or none
# How launchers note or are told where ranks go. The outcome is in "hosts" and "cpu_sets", so one
# that only a side's own launcher knows is no difference.
PLACING_VARIABLES = (
    "variables.OMPI_MCA_hwloc_base_binding_policy",
    "variables.OMPI_MCA_rmaps_base_",
    "variables.OMPI_MCA_mpi_oversubscribe",
    "variables.I_MPI_PIN",
    "variables.I_MPI_BIND_WIN_ALLOCATE",
    "variables.I_MPI_HYDRA_TOPOLIB",
    "variables.I_MPI_JOB_RESPECT_PROCESS_PLACEMENT",
    "variables.MV2_ENABLE_AFFINITY",
    "variables.MVP_ENABLE_AFFINITY",
)


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if path in NOISY_ENVIRONMENT:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flatten(inner, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list):
        yield path, ", ".join(sorted(set(map(str, value))))
    elif path == "timer_resolution_s" and isinstance(value, float):
        yield path, f"{value:.2g}"  # some libraries calibrate it in every launch
    elif value is not None:
        yield path, value if isinstance(value, str) else json.dumps(value)


def summarise_environment(launches: Sequence[Launch]) -> dict[str, str]:
    """Every value that each key had in some launch."""
    seen: dict[str, set[str]] = defaultdict(set)
    for launch in launches:
        for key, value in flatten(launch.environment):
            seen[key].add(value)
        if launch.subfolder:
            seen[SUBFOLDER].add(launch.subfolder)
        for case in launch.cases:
            for key, value in case.params.items():
                if launch.descriptor.traits(key).is_treatment:
                    seen[key].add(str(value))
    return {key: " | ".join(sorted(values)) for key, values in sorted(seen.items())}


def is_recorded(launches: Sequence[Launch]) -> bool:
    """Whether what their environments lack was really absent."""
    is_log = any(launch.log_of for launch in launches)
    return not is_log and any(launch.environment for launch in launches)


def compare_settings(a: Sequence[Launch], b: Sequence[Launch]) -> list[Difference] | None:
    """None unless all launches of each side had the same, known settings."""
    sides = [{id(launch.in_effect): launch.in_effect for launch in side} for side in (a, b)]
    (before, *others), (after, *more) = (list(side.values()) or [None] for side in sides)
    return (
        list_setting_differences(before, after) if before and after and not others + more else None
    )


def list_differences(a: Sequence[Launch], b: Sequence[Launch]) -> dict[str, tuple[str, str]]:
    left, right = summarise_environment(a), summarise_environment(b)
    keys = left.keys() | right.keys()
    for side, summary in ((a, left), (b, right)):
        if not is_recorded(side):
            keys &= summary.keys()
    if not ("kernel" in left and "kernel" in right):
        keys -= {key for key in keys if key.startswith(OF_THE_SYSTEM)}
    if left.get("mpi_library") != right.get("mpi_library"):
        keys -= {key for key in left.keys() ^ right.keys() if key.startswith(PLACING_VARIABLES)}
    plain = {
        key: (left.get(key, UNSET), right.get(key, UNSET))
        for key in sorted(keys)
        if left.get(key) != right.get(key)
    }
    likely = {each.name: (each.before, each.after) for each in compare_settings(a, b) or []}
    # A variable that a library lists is told once, under the library's own name.
    told = {f"variables.{name_variable(name)}" for name in likely}
    first = {key: plain[key] for key in FIRST_KEYS if key in plain}
    return first | likely | {key: sides for key, sides in plain.items() if key not in told}


def is_on_one_host(launches: Sequence[Launch]) -> bool:
    """Whether launches of several ranks are known, and none of them crossed a network."""
    lists = (launch.environment.get("hosts") for launch in launches)
    jobs = [hosts for hosts in lists if isinstance(hosts, list) and len(hosts) > 1]
    return bool(jobs) and all(hosts.count(hosts[0]) == len(hosts) for hosts in jobs)


def list_hosts(launches: Sequence[Launch]) -> list[str]:
    lists = (launch.environment.get("hosts") for launch in launches)
    return sorted({str(host) for hosts in lists if isinstance(hosts, list) for host in hosts})


def name_library(launch: Launch) -> str:
    """Without the details of its build."""
    return " ".join(str(launch.environment.get("mpi_library") or "").split(", ")[0].split())


def list_loads(launches: Sequence[Launch]) -> list[float]:
    lists = (launch.environment.get("host_load") for launch in launches)
    loads = (load for each in lists if isinstance(each, list) for load in each)
    return [load for load in loads if isinstance(load, int | float)]
