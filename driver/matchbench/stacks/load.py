"""Whether other work is running on this host."""

import os

import psutil

LOOK_SECONDS = 0.15
# Of the CPUs that we may use: half of one, and on a large host a twentieth of all.
LEAST_BUSY_CPUS, LEAST_BUSY_SHARE = 0.5, 0.05


def describe_busy_host() -> list[str]:
    """A warning, or nothing. Not from the load average, which remembers the driver's own builds."""
    ours = os.sched_getaffinity(0)
    percentages = psutil.cpu_percent(LOOK_SECONDS, percpu=True)
    busy = sum(percent for cpu, percent in enumerate(percentages) if cpu in ours) / 100
    if busy < max(LEAST_BUSY_CPUS, LEAST_BUSY_SHARE * len(ours)):
        return []
    return [
        f"the driver's host was busy at the start: other work used {busy:.1f} of its {len(ours)} "
        "CPUs, which slows and scatters the times of any ranks there"
    ]
